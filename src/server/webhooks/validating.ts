import type { AdmissionPlugin } from '../extension.ts';
import { consult, webhooksFor } from './consult.ts';

/** All are asked at once, and all are heard, so that no warning is lost to an early refusal. */
export const validatingWebhooks: AdmissionPlugin = {
  validate(request) {
    const webhooks = webhooksFor(request, 'validating');
    if (webhooks.length === 0) return undefined;
    return Promise.allSettled(webhooks.map((webhook) => consult(webhook, request, 'validating'))).then((results) => {
      for (const result of results) if (result.status === 'rejected') throw result.reason;
    });
  },
};
