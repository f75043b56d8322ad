// The page's way to its server.
import { useEffect, useState } from 'preact/hooks';
import type { Update, Views } from '../src/cli/dashboard/shapes.ts';

export type Query = Readonly<Record<string, string | undefined>>;

const retryMs = 1000;

export function queryText(query: Query): string {
  return String(new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []))));
}

/** Moves the token out of the address, so that it stays out of the history and of shared links. */
export function takeToken(): void {
  const given = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!given) return;
  sessionStorage.setItem('token', given);
  history.replaceState(null, '', '/');
}

const token = (): string => sessionStorage.getItem('token') ?? 'none';

export async function* read(path: string, signal: AbortSignal): AsyncGenerator<string> {
  const response = await fetch(path, { headers: { authorization: `Bearer ${token()}` }, signal });
  if (!response.ok || !response.body) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) yield piece.value;
}

export function openTerminal(query: string): WebSocket {
  return new WebSocket(`ws://${location.host}/terminal?${query}`, token());
}

/** The view as it is now. While a new query loads, the last answer stays. */
export function useView<Name extends keyof Views>(name: Name, query: Query = {}): Partial<Update<Views[Name]>> {
  const path = `/views/${name}?${queryText(query)}`;
  const [update, setUpdate] = useState<Partial<Update<Views[Name]>>>({});
  useEffect(() => {
    const leaving = new AbortController();
    const follow = async (): Promise<void> => {
      let error = 'The dashboard has stopped. Start it again, and open its new address.';
      try {
        let unfinished = '';
        for await (const piece of read(path, leaving.signal)) {
          const lines = (unfinished + piece).split('\n');
          unfinished = lines.pop() ?? '';
          const newest = lines.at(-1);
          if (newest) setUpdate(JSON.parse(newest) as Update<Views[Name]>);
        }
      } catch (failure) {
        // A TypeError is how fetch says that nobody answered.
        if (!(failure instanceof TypeError)) error = (failure as Error).message;
      }
      if (leaving.signal.aborted) return;
      setUpdate({ error });
      setTimeout(() => void follow(), retryMs);
    };
    void follow();
    return () => leaving.abort();
  }, [path]);
  return update;
}
