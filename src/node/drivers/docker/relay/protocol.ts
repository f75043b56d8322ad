// What both ends of a relay agree on.

/** A call is answered with its result in JSON. A channel is accepted, and then carries what it is for. */
export interface RelayRequest {
  readonly is: 'call' | 'channel';
  readonly name: string;
  readonly input: unknown;
}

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
