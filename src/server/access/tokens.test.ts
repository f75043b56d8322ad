import { readFile } from 'node:fs/promises';
import { createLocalJWKSet, decodeJwt, type JSONWebKeySet, jwtVerify } from 'jose';
import { expect, onTestFinished, vi } from 'vitest';
import { callerOf } from '../../../test/support/callers.ts';
import { clusterTest } from '../../../test/support/cluster.ts';
import { pod } from '../../../test/support/hand-made.ts';
import { tokenIssuer } from '../../api/cluster-facts.ts';
import { SelfSubjectReview, type TokenRequest, TokenReview } from '../../api/generated/authentication-v1.ts';
import { CertificateSigningRequest } from '../../api/generated/certificates-v1.ts';
import { Pod, Secret, ServiceAccount } from '../../api/generated/core-v1.ts';
import { tokenSigner } from '../../api/service-account-token.ts';
import { generateKey } from '../../base/certificates.ts';
import type { Client } from '../../client/client.ts';

const test = clusterTest({ runtime: 'none' });
const account = ServiceAccount.of({ metadata: { name: 'default' } });

const tokenFor = async (client: Client, spec: Partial<TokenRequest['spec']> = {}) =>
  (await client.post<TokenRequest>(account, 'token', { spec })).status?.token ?? '';
const review = async (client: Client, token: string, audiences?: string[]) =>
  (await client.create(TokenReview.of({ metadata: {}, spec: { token, audiences } }))).status;

test('a token is good for its audience, while what it is bound to exists', async ({ cluster, client }) => {
  const web = await client.create(pod('web'));
  const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: 'web' };
  const holder = await callerOf(cluster, { token: await tokenFor(client, { boundObjectRef }) });
  expect((await holder.create(SelfSubjectReview.of({ metadata: {} }))).status.userInfo).toMatchObject({
    username: 'system:serviceaccount:default:default',
    groups: ['system:serviceaccounts', 'system:serviceaccounts:default', 'system:authenticated'],
    extra: { 'authentication.kubernetes.io/pod-uid': [web.metadata.uid] },
  });
  await client.delete(web);
  await client.create(pod('web'));
  await expect(holder.list(Pod)).rejects.toMatchObject({ code: 401 });
  await expect(
    tokenFor(client, { boundObjectRef: { ...boundObjectRef, uid: web.metadata.uid } }),
  ).rejects.toMatchObject({ code: 409 });

  const forVault = await tokenFor(client, { audiences: ['vault'] });
  expect(await review(client, forVault, ['vault', 'other'])).toMatchObject({
    authenticated: true,
    audiences: ['vault'],
  });
  expect((await review(client, forVault)).error).toContain('is invalid for the target audiences');
  const forged = await tokenSigner(generateKey().key)(decodeJwt(await tokenFor(client)));
  expect(await review(client, forged)).toEqual({ user: {}, error: 'invalid bearer token' });
});

test("a token expires by real time, not by the cluster's clock", async ({ cluster, client }) => {
  await expect(tokenFor(client, { expirationSeconds: 599 })).rejects.toMatchObject({ reason: 'Invalid' });
  const token = await tokenFor(client, { expirationSeconds: 600 });
  await cluster.clock.advance('1h');
  expect((await review(client, token)).authenticated).toBe(true);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 700_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect((await review(client, token)).error).toContain('has expired');
});

test('the published keys verify a token', async ({ cluster, client }) => {
  const token = await tokenFor(client);
  const holder = await callerOf(cluster, { token });
  expect(await holder.request({ method: 'GET', path: '/.well-known/openid-configuration' })).toMatchObject({
    issuer: tokenIssuer,
    jwks_uri: `${cluster.url}/openid/v1/jwks`,
  });
  const keys = await holder.request<JSONWebKeySet>({ method: 'GET', path: '/openid/v1/jwks' });
  const { payload } = await jwtVerify(token, createLocalJWKSet(keys), { issuer: tokenIssuer, audience: tokenIssuer });
  expect(payload.sub).toBe('system:serviceaccount:default:default');
});

test("a Secret's token is good until the Secret goes", async ({ cluster, client }) => {
  const metadata = { name: 'legacy', annotations: { 'kubernetes.io/service-account.name': 'default' } };
  const secret = await client.create(Secret.of({ metadata, type: 'kubernetes.io/service-account-token' }));
  await cluster.settled();
  const token = atob((await client.get(Secret, 'legacy')).data?.token ?? '');
  expect((await review(client, token)).user?.username).toBe('system:serviceaccount:default:default');
  await client.delete(secret);
  expect((await review(client, token)).error).toContain('has been invalidated');
});

test('a signing request belongs to its sender, and only the approval part decides on it', async ({
  cluster,
  client,
}) => {
  const signingRequest = async (name: string) => {
    const request = await readFile(new URL(`fixtures/${name}.csr`, import.meta.url), 'base64');
    const spec = { request, signerName: 'kubernetes.io/kube-apiserver-client', usages: ['client auth' as const] };
    return CertificateSigningRequest.of({ metadata: { name }, spec: { ...spec, username: 'someone-else' } });
  };
  await expect(client.create(await signingRequest('master'))).rejects.toThrow('system:masters group is not allowed');
  const builder = await signingRequest('builder');
  await expect(client.create({ ...builder, spec: { ...builder.spec, request: btoa('junk') } })).rejects.toThrow(
    'spec.request',
  );
  const sender = await callerOf(cluster, { as: 'sender', headers: { 'impersonate-group': 'system:masters' } });
  expect((await sender.create(builder)).spec.username).toBe('sender');

  const decide = (subresource: string, ...types: string[]) =>
    client.patch(builder, { status: { conditions: types.map((type) => ({ type, status: 'True' })) } }, { subresource });
  await expect(decide('status', 'Approved')).rejects.toThrow('may not add a condition of type "Approved"');
  await expect(decide('approval', 'Approved', 'Denied')).rejects.toThrow('mutually exclusive');
  await decide('approval', 'Approved');
  await expect(decide('approval')).rejects.toThrow('may not remove a condition of type "Approved"');
  await cluster.settled();
  expect(atob((await client.get(CertificateSigningRequest, 'builder')).status.certificate ?? '')).toContain(
    'BEGIN CERTIFICATE',
  );
});
