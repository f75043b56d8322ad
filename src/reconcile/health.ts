import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../base/errors.ts';
import type { Metrics } from './metrics.ts';

/** By name. A check fails by throwing, or by giving false. */
export type Checks = Readonly<Record<string, () => unknown>>;

export interface Health {
  readonly live: Checks;
  readonly ready: Checks;
  readonly metrics: Metrics;
}

/** Serves /healthz, /readyz and /metrics. */
export async function answerHealth(
  { live, ready, metrics }: Health,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const send = (status: number, text: string): void =>
    void response.writeHead(status, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(text);
  const [path] = (request.url ?? '').split('?', 1);
  try {
    if (path === '/metrics') return send(200, metrics.text());
    if (path !== '/healthz' && path !== '/readyz') return send(404, 'try /healthz, /readyz or /metrics\n');
    const failures = (await Promise.all(Object.entries(path === '/healthz' ? live : ready).map(failureOf))).join('');
    send(failures ? 500 : 200, failures || 'ok');
  } catch (error) {
    send(500, `${messageOf(error)}\n`);
  }
}

async function failureOf([name, check]: [string, () => unknown]): Promise<string> {
  try {
    return (await check()) === false ? `[-]${name} failed\n` : '';
  } catch (error) {
    return `[-]${name} failed: ${messageOf(error)}\n`;
  }
}
