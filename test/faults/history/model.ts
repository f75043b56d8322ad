// What clients did and saw. Times are from one monotonic clock.

/** Each write has a value of its own. */
export interface Version {
  readonly key: string;
  readonly value: string;
  readonly revision: number;
}

export type Request =
  | { readonly is: 'get'; readonly key: string }
  | { readonly is: 'list' }
  | { readonly is: 'create'; readonly key: string; readonly value: string }
  | { readonly is: 'update'; readonly key: string; readonly value: string; readonly expected: number }
  | { readonly is: 'delete'; readonly key: string; readonly expected: number };

export type Outcome =
  /** What a get found, or a write stored. */
  | { readonly is: 'version'; readonly version: Version }
  | { readonly is: 'listed'; readonly revision: number; readonly versions: readonly Version[] }
  | { readonly is: 'deleted' | 'absent' | 'conflict' }
  /** It may have happened, and may still happen. */
  | { readonly is: 'unknown' };

export interface Operation {
  readonly request: Request;
  readonly outcome: Outcome;
  readonly began: number;
  readonly ended: number;
}

/** A deletion has the last value, and its own revision. */
export interface WatchEvent extends Version {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED';
}

/** A list and all events after it, over however many connections and servers. */
export interface WatchRun {
  readonly from: number;
  readonly listed: readonly Version[];
  readonly events: WatchEvent[];
  /** The last revision that an event or a bookmark vouched for. */
  upTo: number;
}

export interface History {
  readonly operations: Operation[];
  readonly watches: WatchRun[];
}
