// Over TCP each DNS message follows its length (RFC 1035, 4.2.2).
import type { Readable } from 'node:stream';

export function withLength(message: Buffer): Buffer {
  return Buffer.concat([Buffer.of(message.length >> 8, message.length & 255), message]);
}

export async function* readMessages(stream: Readable): AsyncGenerator<Buffer> {
  let unread = Buffer.of();
  for await (const chunk of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE()) {
      const end = 2 + unread.readUInt16BE();
      yield unread.subarray(2, end);
      unread = unread.subarray(end);
    }
  }
}
