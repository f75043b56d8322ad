// Written by `pinnace types`. Do not edit.
import { type Kind, kindOf, type ObjectMeta } from 'pinnace/client';

/** One page, served by nginx. */
export interface Website {
  apiVersion: "example.com/v1";
  kind: "Website";
  metadata: ObjectMeta;
  spec: {
    html: string;
    replicas?: number;
  };
  status?: {
    observedGeneration?: number;
    readyReplicas?: number;
  };
}
export const Website: Kind<Website> = kindOf({
  apiVersion: "example.com/v1",
  kind: "Website",
  plural: "websites",
  namespaced: true,
});
