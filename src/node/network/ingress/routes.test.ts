import { expect, test } from 'vitest';
import type { HTTPIngressPath, Ingress, IngressSpec } from '../../../api/generated/networking-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { findDestination, findTlsSecret } from './routes.ts';

const ingress = (spec: IngressSpec) => ({ metadata: { namespace: 'shop' }, spec }) as Shared<Ingress>;
const to = (name: string) => ({ service: { name } });
const rule = (host: string | undefined, ...paths: [HTTPIngressPath['pathType'], string, string][]) => ({
  host,
  http: { paths: paths.map(([pathType, path, name]) => ({ pathType, path, backend: to(name) })) },
});

const ingresses = [
  ingress({
    rules: [
      rule('a.test', ['Prefix', '/api/', 'api'], ['Prefix', '/api/v2', 'v2'], ['Exact', '/api', 'exact']),
      rule('*.test', ['Prefix', '/', 'wild']),
      rule(undefined, ['ImplementationSpecific', '/any', 'any']),
    ],
    tls: [{ hosts: ['*.test'], secretName: 'wild' }],
  }),
  ingress({
    rules: [rule('a.test', ['Prefix', '/api', 'later'], ['Exact', '/more', 'more'])],
    tls: [{ hosts: ['a.test'], secretName: 'a' }],
  }),
  ingress({ defaultBackend: to('own default'), rules: [rule('own.test', ['Exact', '/x', 'x'])] }),
  ingress({ defaultBackend: to('default') }),
];

test.for([
  ['a.test', '/api', 'exact'],
  ['a.test', '/api/', 'api'],
  ['A.Test.', '/api/v22', 'api'],
  ['a.test', '/api/v2/x', 'v2'],
  ['a.test', '/more', 'more'],
  ['a.test', '/more/', 'wild'],
  ['a.test', '/apis', 'wild'],
  ['b.test', '/api', 'wild'],
  ['b.c.test', '/anything', 'any'],
  ['own.test', '/y', 'own default'],
  ['test', '/', 'default'],
] as const)('%s%s goes to %s', ([host, path, name]) => {
  expect(findDestination(ingresses, host, path)).toMatchObject({ namespace: 'shop', backend: to(name) });
});

test('a certificate for the very host goes before a wildcard', () => {
  const names = ['a.test', 'b.test', 'b.c.test'].map((host) => findTlsSecret(ingresses, host)?.name);
  expect(names).toEqual(['a', 'wild', undefined]);
});
