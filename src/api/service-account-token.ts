// Service account tokens: JSON Web Tokens, signed with the cluster's P-256 key.
import { createHash, createPrivateKey, createPublicKey, type JsonWebKey } from 'node:crypto';
import type { JsonObject } from '../base/json.ts';
import type { Shared } from './kind.ts';

export const tokenAlgorithm = 'ES256';
export const legacyTokenIssuer = 'kubernetes/serviceaccount';
export const legacyClaims = {
  namespace: 'kubernetes.io/serviceaccount/namespace',
  secret: 'kubernetes.io/serviceaccount/secret.name',
  name: 'kubernetes.io/serviceaccount/service-account.name',
  uid: 'kubernetes.io/serviceaccount/service-account.uid',
} as const;

export function serviceAccountUsername(namespace: string, name: string): string {
  return `system:serviceaccount:${namespace}:${name}`;
}

/** `key` is a private key in PEM, here and below. */
export function publicJwk(key: string): JsonWebKey {
  return { use: 'sig', kid: keyId(key), alg: tokenAlgorithm, ...createPublicKey(key).export({ format: 'jwk' }) };
}

function keyId(key: string): string {
  const keyInfo = createPublicKey(key).export({ type: 'spki', format: 'der' });
  return createHash('sha256').update(keyInfo).digest('base64url');
}

/** Reading a key costs more than signing with it, so one who signs often keeps the result. */
export function tokenSigner(key: string): (claims: JsonObject) => Promise<string> {
  const [header, privateKey] = [{ alg: tokenAlgorithm, kid: keyId(key) }, createPrivateKey(key)];
  return async (claims) => {
    const { SignJWT } = await import('jose/jwt/sign');
    return new SignJWT(claims).setProtectedHeader(header).sign(privateKey);
  };
}

/** The token in a Secret of the type `kubernetes.io/service-account-token`. It is good while that Secret exists. */
export function signLegacyToken(key: string, account: Pick<Shared, 'metadata'>, secretName: string): Promise<string> {
  const { namespace = '', name, uid } = account.metadata;
  return tokenSigner(key)({
    iss: legacyTokenIssuer,
    [legacyClaims.namespace]: namespace,
    [legacyClaims.secret]: secretName,
    [legacyClaims.name]: name,
    [legacyClaims.uid]: uid,
    sub: serviceAccountUsername(namespace, name),
  });
}
