import { createPrivateKey, X509Certificate } from 'node:crypto';
import { apiServiceIp, clusterDomain } from '../api/cluster-facts.ts';
import { generateKey, issueKeyPair, type KeyPairPem, yearMs } from '../base/certificates.ts';
import { messageOf, PinnaceError } from '../base/errors.ts';
import { readFileIfPresent, writeFileAtomically } from '../base/files.ts';
import type { Credentials } from '../server/credentials.ts';
import type { DataDirectory } from './data-directory.ts';

export interface ClusterCredentials extends Credentials {
  readonly admin: KeyPairPem;
}

const renewBeforeMs = yearMs / 4;
const serviceNames = [
  'kubernetes',
  'kubernetes.default',
  'kubernetes.default.svc',
  `kubernetes.default.svc.${clusterDomain}`,
];

function issueAdmin(authority: KeyPairPem): KeyPairPem {
  const subject = { commonName: 'pinnace-admin', organizations: ['system:masters'] };
  return issueKeyPair({ subject, usages: ['client'], lifetimeMs: yearMs }, authority);
}

export function newCredentials(): ClusterCredentials {
  const authorityNamed = (commonName: string): KeyPairPem =>
    issueKeyPair({ subject: { commonName }, usages: ['authority'], lifetimeMs: 30 * yearMs });
  const authority = authorityNamed('pinnace-ca');
  return {
    authority,
    frontProxyAuthority: authorityNamed('pinnace-front-proxy-ca'),
    tokenKey: generateKey().key,
    admin: issueAdmin(authority),
  };
}

/** The directory's credentials, which are `given` or made on its first use. The administrator's are renewed near their end. */
export async function loadCredentials(
  directory: DataDirectory,
  { durable, given }: { durable: boolean; given?: ClusterCredentials },
): Promise<ClusterCredentials> {
  const text = await readFileIfPresent(directory.credentials);
  const stored = text === undefined ? undefined : parseCredentials(text, directory.credentials);
  if (stored && Date.parse(new X509Certificate(stored.admin.certificate).validTo) - Date.now() > renewBeforeMs)
    return stored;
  const credentials = stored ? { ...stored, admin: issueAdmin(stored.authority) } : (given ?? newCredentials());
  await Promise.all([
    writeFileAtomically(directory.credentials, JSON.stringify(credentials), { flush: durable }),
    writeFileAtomically(directory.authorityCertificate, credentials.authority.certificate),
  ]);
  return credentials;
}

function parseCredentials(text: string, path: string): ClusterCredentials {
  try {
    const credentials = JSON.parse(text) as ClusterCredentials;
    createPrivateKey(credentials.tokenKey);
    for (const { certificate, key } of [credentials.authority, credentials.frontProxyAuthority, credentials.admin]) {
      if (!new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key)))
        throw new Error('a key does not belong to its certificate');
    }
    return credentials;
  } catch (error) {
    // A parser's message may quote the text, which holds keys.
    const cause = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error);
    throw new PinnaceError(`${path} is damaged: ${cause}. Restore a copy, or remove it to get new credentials.`);
  }
}

/** A new one at each start, so that it covers today's names. */
export function issueServingIdentity({ authority }: Credentials, moreHosts: readonly string[] = []): KeyPairPem {
  const hosts = ['localhost', '127.0.0.1', '::1', apiServiceIp, ...serviceNames, ...moreHosts];
  return issueKeyPair(
    { subject: { commonName: 'kube-apiserver' }, usages: ['server'], hosts, lifetimeMs: yearMs },
    authority,
  );
}
