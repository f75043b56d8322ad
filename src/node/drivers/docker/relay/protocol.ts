// What both ends of a relay agree on.
import type { SessionOptions } from 'node:http2';

export const sessionWindowBytes = 16 * 1024 * 1024;

/** The memory is in megabytes. Each stream's own window is what bounds it. */
export const sessionOptions: SessionOptions = { maxSessionMemory: 4096, settings: { initialWindowSize: 512 * 1024 } };

export interface Address {
  readonly address: string;
  readonly port: number;
}

/** A connection that waits to be accepted. */
export interface Arrival extends Address {
  readonly id: number;
}

export interface Datagram extends Address {
  readonly base64: string;
}

export interface Failure {
  readonly message: string;
  readonly code: string | undefined;
}
