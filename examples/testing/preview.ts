// Written by `pinnace types`. Do not edit.
import { type Kind, kindOf, type ObjectMeta } from 'pinnace/client';

/** A pod that is taken down after some hours. */
export interface Preview {
  apiVersion: 'example.com/v1';
  kind: 'Preview';
  metadata: ObjectMeta;
  spec: { image: string; hours: number };
  status?: { phase?: string };
}
export const Preview: Kind<Preview> = kindOf({
  apiVersion: 'example.com/v1',
  kind: 'Preview',
  plural: 'previews',
  namespaced: true,
});
