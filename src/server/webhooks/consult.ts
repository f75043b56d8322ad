// One admission webhook's answer to one request.
import { ApiError, internalError } from '../../api/errors.ts';
import {
  type MutatingWebhook,
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from '../../api/generated/admissionregistration-v1.ts';
import type { Status } from '../../api/generated/meta-v1.ts';
import type { Kind, KubeObject } from '../../api/kind.ts';
import { messageOf, PinnaceError } from '../../base/errors.ts';
import { type Frozen, isList, isObject, parseJson } from '../../base/json.ts';
import { refusal } from '../admission/request.ts';
import { meetsConditions } from '../cel/index.ts';
import type { AdmissionRequest } from '../extension.ts';
import type { Resource } from '../registry.ts';
import type { Server } from '../server.ts';
import { callWebhook } from './call.ts';
import { isAdmissionConfiguration, matchesSelectors, matchingResource } from './matching.ts';
import { reviewOf } from './review.ts';

export type Webhook = Frozen<MutatingWebhook>;
type Role = 'mutating' | 'validating';

export const reviewVersions: readonly string[] = ['v1', 'v1beta1'];

/** A webhook has allowed the request. */
export interface Consent {
  /** The object as the webhook saw it, and the version of the resource that it was in. */
  readonly object: Frozen<KubeObject> | null;
  readonly seenAs: Resource;
  /** JSON Patch operations. */
  readonly patch: readonly unknown[];
}

interface Verdict {
  readonly allowed: boolean;
  readonly status: Status;
  readonly warnings: readonly string[];
  readonly patch: readonly unknown[];
}

function configuredWebhooks({ objects }: Server): Record<Role, readonly Webhook[]> {
  const webhooks: Record<Role, readonly Webhook[]> = { mutating: [], validating: [] };
  const follow = (role: Role, kind: Kind<MutatingWebhookConfiguration | ValidatingWebhookConfiguration>): void =>
    objects.follow(
      kind,
      () => (webhooks[role] = objects.list(kind).flatMap((each): readonly Webhook[] => each.webhooks ?? [])),
    );
  follow('mutating', MutatingWebhookConfiguration);
  follow('validating', ValidatingWebhookConfiguration);
  return webhooks;
}

/** In the order of their configurations' names. Selectors and conditions wait, because they depend on earlier mutations. */
export function webhooksFor(request: AdmissionRequest, role: Role): readonly Webhook[] {
  const all = request.call.server.part(configuredWebhooks)[role];
  if (all.length === 0 || isAdmissionConfiguration(request)) return [];
  return all.filter(({ rules, matchPolicy }) => matchingResource(rules, matchPolicy, request));
}

/** Throws if the webhook refuses. Undefined if it does not apply, or failed and may be ignored. */
export async function consult(webhook: Webhook, request: AdmissionRequest, role: Role): Promise<Consent | undefined> {
  const { name, rules, matchPolicy, matchConditions, failurePolicy, clientConfig = {}, timeoutSeconds = 10 } = webhook;
  const { call } = request;
  const seenAs = matchingResource(rules, matchPolicy, request);
  if (!seenAs || !matchesSelectors(webhook, request)) return undefined;
  const failing =
    (errorOf: (message: string) => ApiError) =>
    (error: unknown): undefined => {
      if (failurePolicy !== 'Ignore') throw errorOf(messageOf(error));
      call.server.log.warn('a webhook failed, and its policy is to ignore that', { webhook: name, error });
    };

  const review = await reviewOf(request, seenAs);
  const applies =
    !matchConditions || meetsConditions(matchConditions, review, call).catch(failing((why) => refusal(request, why)));
  if (!(await applies)) return undefined;

  const version = webhook.admissionReviewVersions.find((each) => reviewVersions.includes(each));
  const envelope = { kind: 'AdmissionReview', apiVersion: `admission.k8s.io/${version}` };
  const verdict = await callWebhook(call.server, clientConfig, { ...envelope, request: review }, timeoutSeconds * 1000)
    .then(
      (answer) => readVerdict(answer, version === 'v1' ? { ...envelope, uid: review.uid, role } : undefined),
      (error: unknown) => Promise.reject(new PinnaceError(`failed to call webhook: ${messageOf(error)}`)),
    )
    .catch(failing((why) => internalError(`failed calling webhook "${name}": ${why}`)));
  if (!verdict) return undefined;
  for (const warning of verdict.warnings) call.warn(warning);
  if (!verdict.allowed) throw denialBy(name, verdict.status);
  return { object: review.object, seenAs, patch: verdict.patch };
}

interface Expectation {
  readonly apiVersion: string;
  readonly kind: string;
  readonly uid: string;
  readonly role: Role;
}

/** Nothing is `expected` of a v1beta1 answer. */
function readVerdict(answer: unknown, expected: Expectation | undefined): Verdict {
  const flaw = (what: string): Error => new PinnaceError(`received invalid webhook response: ${what}`);
  if (!isObject(answer) || !isObject(answer.response)) throw flaw('webhook response was absent');
  const { uid = '', allowed, status, warnings, patch, patchType } = answer.response;
  if (expected) {
    const { apiVersion = '', kind = '' } = answer;
    if (apiVersion !== expected.apiVersion || kind !== expected.kind)
      throw flaw(
        `expected webhook response of ${expected.apiVersion}, Kind=${expected.kind}, got ${String(apiVersion)}, Kind=${String(kind)}`,
      );
    if (uid !== expected.uid) throw flaw(`expected response.uid="${expected.uid}", got ${JSON.stringify(uid)}`);
    if (expected.role === 'validating' && (patch || patchType))
      throw flaw('validating webhook may not return response.patch');
    if (patch && patchType !== 'JSONPatch')
      throw flaw('webhook returned response.patch but not response.patchType JSONPatch');
    if (patchType && !patch) throw flaw('webhook returned response.patchType but not response.patch');
  }
  const operations =
    typeof patch === 'string' && patch ? parseJson(Buffer.from(patch, 'base64').toString()) : patch && {};
  if (operations && !isList(operations)) throw flaw('response.patch is not a JSON Patch in base64');
  return {
    allowed: allowed === true,
    status: isObject(status) ? status : {},
    warnings: isList(warnings) ? warnings.filter((text) => typeof text === 'string') : [],
    patch: isList(operations) ? operations : [],
  };
}

function denialBy(webhook: string, { code = 0, reason, message, details }: Status): ApiError {
  const why = message || reason;
  return new ApiError({
    code: Number.isInteger(code) && code >= 400 && code <= 999 ? code : 400,
    reason,
    details,
    message: `admission webhook "${webhook}" denied the request${why ? `: ${why}` : ' without explanation'}`,
  });
}
