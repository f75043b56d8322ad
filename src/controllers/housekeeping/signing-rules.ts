// What the built-in signers accept, and how long a CertificateSigningRequest is kept.
import { X509Certificate } from 'node:crypto';
import { findCondition } from '../../api/conditions.ts';
import type { CertificateSigningRequest } from '../../api/generated/certificates-v1.ts';
import type { Shared } from '../../api/kind.ts';
import type { SigningRequest } from '../../base/signing-request.ts';

/** Says what is wrong with a request, or nothing. */
type SignerRule = (request: SigningRequest, usages: readonly string[]) => string | undefined;

export const kubeletClientSigner = 'kubernetes.io/kube-apiserver-client-kubelet';
const hourMs = 3_600_000;

const client: SignerRule = (_request, usages) => {
  if (!usages.includes('client auth')) return 'missing required usage for client certificate: client auth';
  const other = usages.find((usage) => !['client auth', 'digital signature', 'key encipherment'].includes(usage));
  return other && `invalid usage for client certificate: ${other}`;
};

function kubelet(purpose: 'client auth' | 'server auth'): SignerRule {
  return ({ organizations, commonName, hosts, emails, uris }, usages) => {
    if (organizations.join() !== 'system:nodes') return 'subject organization is not system:nodes';
    if (purpose === 'server auth' && hosts.length === 0) return 'DNS or IP subjectAltName is required';
    if (purpose === 'client auth' && hosts.length > 0) return 'DNS and IP subjectAltNames are not allowed';
    if (emails.length + uris.length > 0) return 'email and URI subjectAltNames are not allowed';
    if (!commonName.startsWith('system:node:')) return 'subject common name does not begin with system:node:';
    const required = [purpose, 'digital signature'].sort().join(' ');
    const given = usages.filter((usage) => usage !== 'key encipherment');
    return given.sort().join(' ') === required ? undefined : `usages did not match [${required}]`;
  };
}

export const signerRules: ReadonlyMap<string, SignerRule> = new Map([
  ['kubernetes.io/kube-apiserver-client', client],
  [kubeletClientSigner, kubelet('client auth')],
  ['kubernetes.io/kubelet-serving', kubelet('server auth')],
]);

/** A request goes an hour after it is settled or when its certificate expires, and a day after it was last attended to. */
export function expiryOf({ metadata, status }: Shared<CertificateSigningRequest>): number {
  const updatedAt = (type: string): number =>
    Date.parse(findCondition(status.conditions, type)?.lastUpdateTime ?? '') || Infinity;
  const refusedAt = Math.min(updatedAt('Denied'), updatedAt('Failed'));
  if (refusedAt < Infinity) return refusedAt + hourMs;
  if (!status.certificate) {
    return (
      (updatedAt('Approved') < Infinity ? updatedAt('Approved') : Date.parse(metadata.creationTimestamp)) + 24 * hourMs
    );
  }
  const { validTo } = new X509Certificate(Buffer.from(status.certificate, 'base64'));
  return Math.min(updatedAt('Approved') + hourMs, Date.parse(validTo));
}
