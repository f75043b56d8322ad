import { createSecureContext, type SecureContext } from 'node:tls';
import type { Secret } from '../../../api/generated/core-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { messageOf } from '../../../base/errors.ts';

/** Reads each version of a Secret once. */
export class Certificates {
  readonly #read = new WeakMap<Shared<Secret>, SecureContext | string>();

  /** Text says why it cannot be used. */
  of(secret: Shared<Secret> | undefined): SecureContext | string {
    if (!secret) return 'it does not exist';
    const result = this.#read.get(secret) ?? read(secret);
    this.#read.set(secret, result);
    return result;
  }
}

function read({ data = {} }: Shared<Secret>): SecureContext | string {
  const [cert, key] = [data['tls.crt'], data['tls.key']];
  if (!cert || !key) return 'it lacks tls.crt or tls.key';
  try {
    return createSecureContext({ cert: Buffer.from(cert, 'base64'), key: Buffer.from(key, 'base64') });
  } catch (error) {
    return messageOf(error);
  }
}
