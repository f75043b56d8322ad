// Where the user is stands in the address, so that links, reloading and the back button work.
import { useEffect, useState } from 'preact/hooks';
import type { Subject } from '../src/cli/dashboard/shapes.ts';
import { type Query, queryText, takeToken } from './server.ts';

export function currentPlace(): Query {
  takeToken();
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function usePlace(): Query {
  const [place, setPlace] = useState(currentPlace);
  useEffect(() => addEventListener('hashchange', () => setPlace(currentPlace())), []);
  return place;
}

/** The chosen namespace, `within`, goes along. */
export function linkTo(place: Query): string {
  return `#${queryText({ within: currentPlace().within, ...place })}`;
}

export function linkToObject({ apiVersion, kind, namespace, name }: Subject, tab?: string): string {
  return linkTo({ view: 'object', apiVersion, kind, namespace, name, tab });
}
