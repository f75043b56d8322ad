import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Keyboard } from '../../src/cli/dashboard/shapes.ts';
import { openTerminal } from '../server.ts';

/** Returns the function that ends the session. */
function begin(box: HTMLElement, query: string): () => void {
  const [terminal, fitting, socket] = [new Terminal({ fontSize: 14 }), new FitAddon(), openTerminal(query)];
  const send = (input: Keyboard): void => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(input));
  };
  const fit = (): void => {
    fitting.fit();
    send({ columns: terminal.cols, rows: terminal.rows });
  };
  const resizes = new ResizeObserver(fit);
  terminal.loadAddon(fitting);
  terminal.open(box);
  terminal.onData((keys) => send({ keys }));
  // Tab belongs to the shell, so this is the keyboard's way out.
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === 'Tab' && shiftKey));
  socket.binaryType = 'arraybuffer';
  socket.onopen = () => (resizes.observe(box), terminal.focus());
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => terminal.write(new Uint8Array(data));
  socket.onclose = () => terminal.write('\r\nThe session has ended.\r\n');
  return () => {
    socket.onclose = null;
    socket.close();
    resizes.disconnect();
    terminal.dispose();
  };
}

export function Shell({ query }: { query: string }): VNode {
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => (box.current ? begin(box.current, query) : undefined), [query]);
  return (
    <>
      <div class="shell">
        <div ref={box} />
      </div>
      <small>Shift+Tab leaves the terminal. A machine's console shows its prompt after Enter.</small>
    </>
  );
}
