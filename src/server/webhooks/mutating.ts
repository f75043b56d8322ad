import { internalError } from '../../api/errors.ts';
import type { KubeObject } from '../../api/kind.ts';
import { applyJsonPatch } from '../../api/patch/json-patch.ts';
import { messageOf } from '../../base/errors.ts';
import { clone, equal } from '../../base/json.ts';
import type { AdmissionPlugin, AdmissionRequest } from '../extension.ts';
import { type Consent, consult, type Webhook, webhooksFor } from './consult.ts';
import { convert } from './review.ts';

/** `builtIn` plugins run again after a change, so that an injected container gets its token and limits too. */
export function mutatingWebhooks(builtIn: readonly AdmissionPlugin[]): AdmissionPlugin {
  return {
    mutate(request) {
      const webhooks = webhooksFor(request, 'mutating');
      return webhooks.length > 0 ? mutateTwiceAtMost(request, webhooks, builtIn) : undefined;
    },
  };
}

async function mutateTwiceAtMost(
  request: AdmissionRequest,
  webhooks: readonly Webhook[],
  builtIn: readonly AdmissionPlugin[],
): Promise<void> {
  let changes = 0;
  const changesSeenBy = new Map<Webhook, number>();
  const invoke = async (webhook: Webhook): Promise<void> => {
    const consent = await consult(webhook, request, 'mutating');
    if (!consent) return;
    if (await applyPatch(request, consent, webhook.name)) changes++;
    changesSeenBy.set(webhook, changes);
  };
  for (const webhook of webhooks) await invoke(webhook);
  if (changes === 0) return;

  const before = clone(request.object);
  for (const plugin of builtIn) await plugin.mutate?.(request);
  if (!equal(request.object, before)) changes++;
  for (const webhook of webhooks) {
    if (webhook.reinvocationPolicy === 'IfNeeded' && (changesSeenBy.get(webhook) ?? changes) < changes)
      await invoke(webhook);
  }
}

/** Tells whether that changed the object. */
async function applyPatch(
  request: AdmissionRequest,
  { object, seenAs, patch }: Consent,
  webhook: string,
): Promise<boolean> {
  if (patch.length === 0) return false;
  if (!object)
    throw internalError(
      `admission webhook "${webhook}" attempted to modify the object, which is not supported for this operation`,
    );
  try {
    const patched = applyJsonPatch(clone(object), patch) as KubeObject;
    if (equal(patched, object)) return false;
    request.object = request.normalize(await convert(patched, seenAs, request.call.resource));
    return true;
  } catch (error) {
    throw internalError(`the patch of admission webhook "${webhook}" cannot be applied: ${messageOf(error)}`);
  }
}
