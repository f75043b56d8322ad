import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { HttpRequest } from './http-request.ts';

test('a body that ended before it was asked for is empty', async () => {
  const incoming = new PassThrough({ autoDestroy: false });
  await once(incoming.end().resume(), 'end');
  expect(await new HttpRequest('DELETE', '/', {}, incoming).body()).toHaveLength(0);
});
