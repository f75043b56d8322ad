import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { read } from '../server.ts';

const keptCharacters = 500_000;

export function Logs({ query }: { query: string }): VNode {
  const [text, setText] = useState('');
  const [previous, setPrevious] = useState(false);
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useEffect(() => {
    const leaving = new AbortController();
    const follow = async (): Promise<void> => {
      for await (const piece of read(`/logs?${query}&previous=${previous}`, leaving.signal))
        setText((before) => (before + piece).slice(-keptCharacters));
    };
    setText('');
    follow().catch((error: Error) => leaving.signal.aborted || setText((before) => `${before}\n${error.message}`));
    return () => leaving.abort();
  }, [query, previous]);
  useEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  const noteScroll = ({ scrollTop, clientHeight, scrollHeight }: HTMLElement): void => {
    isAtEnd.current = scrollTop + clientHeight >= scrollHeight - 8;
  };
  return (
    <>
      <label>
        <input type="checkbox" checked={previous} onChange={() => setPrevious(!previous)} /> The run before this one
      </label>
      <pre
        ref={box}
        class="logs"
        tabIndex={0}
        aria-label="Logs"
        onScroll={({ currentTarget }) => noteScroll(currentTarget)}
      >
        {text}
      </pre>
    </>
  );
}
