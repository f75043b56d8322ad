// Small objects for manifests. Their pods run the test image, and stop at once.
import { formatYaml } from '../../src/api/yaml.ts';
import { testImage } from './test-image.ts';

export function yamlOf(...objects: object[]) {
  return objects.map((object) => formatYaml(object)).join('---\n');
}

export function objectOf(apiVersion: string, kind: string, name: string, fields = {}) {
  return { apiVersion, kind, ...fields, metadata: { name, ...fields.metadata } };
}

export function annotated(object, annotations: Record<string, string>) {
  return { ...object, metadata: { ...object.metadata, annotations } };
}

export const configMap = (name: string, data = {}) => objectOf('v1', 'ConfigMap', name, { data });
export const secret = (name: string, stringData = {}) => objectOf('v1', 'Secret', name, { stringData });

export function podSpec(container = {}, fields = {}) {
  return { terminationGracePeriodSeconds: 0, containers: [{ name: 'app', image: testImage, ...container }], ...fields };
}

export function deployment(name: string, pod = podSpec(), fields = {}) {
  const labels = { app: name };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod }, ...fields };
  return objectOf('apps/v1', 'Deployment', name, { spec });
}

export function oneShot(script: string) {
  return podSpec({ command: ['sh', '-c', script] }, { restartPolicy: 'Never' });
}

export function job(name: string, script: string, fields = {}) {
  return objectOf('batch/v1', 'Job', name, {
    spec: { backoffLimit: 0, template: { spec: oneShot(script) }, ...fields },
  });
}

export function service(name: string, fields = {}) {
  return objectOf('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ port: 80 }], ...fields } });
}

/** The kind Widget, with a status subresource, in a group that the test has to itself. */
export function widgetDefinition(group: string) {
  const open = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const spec = { type: 'object', properties: { size: { type: 'integer' }, extras: open } };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec, status: open } } };
  return objectOf('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `widgets.${group}`, {
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  });
}

export const widget = (group: string, name: string, spec = {}) => objectOf(`${group}/v1`, 'Widget', name, { spec });
