// QEMU's way to carry Ethernet over a socket: each frame follows its length, in four bytes.
import type { Duplex } from 'node:stream';
import { uint32 } from './packets.ts';
import type { SendFrame } from './router.ts';

const longestFrameBytes = 128 * 1024;
/** As on a real link, what a slow receiver cannot take is lost. */
const queueBytes = 2 ** 20;

export function frameStream(socket: Duplex, onFrame: (frame: Buffer) => void): SendFrame {
  let unread: Buffer = Buffer.alloc(0);
  socket.on('error', () => {});
  socket.on('data', (chunk: Buffer) => {
    unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
    while (unread.length >= 4) {
      const end = 4 + unread.readUInt32BE();
      if (end > longestFrameBytes) socket.destroy();
      if (end > unread.length) break;
      onFrame(unread.subarray(4, end));
      unread = unread.subarray(end);
    }
  });
  return (frame) => {
    if (socket.writable && socket.writableLength < queueBytes)
      socket.write(Buffer.concat([uint32(frame.length), frame]));
  };
}
