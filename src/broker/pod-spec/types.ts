import type { JSONSchemaProps } from '../../api/generated/apiextensions-v1.ts';
import type * as core from '../../api/generated/core-v1.ts';

/** These have Kubernetes' own shapes, and go into the pod as they are. */
export const providerPodFields = [
  'serviceAccountName',
  'automountServiceAccountToken',
  'restartPolicy',
  'terminationGracePeriodSeconds',
  'activeDeadlineSeconds',
  'securityContext',
  'hostname',
  'subdomain',
  'dnsPolicy',
  'dnsConfig',
  'priority',
  'priorityClassName',
  'readinessGates',
] as const;

export const providerContainerFields = ['imagePullPolicy', 'livenessProbe', 'readinessProbe'] as const;

export type ProviderPod = Pick<core.PodSpec, (typeof providerPodFields)[number]>;
export type ProviderContainer = Pick<core.Container, (typeof providerContainerFields)[number]>;

/** What each unit of an application runs. */
export interface PodSpec {
  containers: ContainerSpec[];
  /** Makes no Service. */
  omitServiceFrontend?: boolean;
  customResourceDefinitions?: DefinitionSpec[];
  providerPod?: ProviderPod;
}

export interface ContainerSpec {
  name: string;
  /** Deprecated, but it wins over `imageDetails.imagePath`. */
  image?: string;
  imageDetails?: ImageDetails;
  ports?: Pick<core.ContainerPort, 'name' | 'containerPort' | 'protocol'>[];
  command?: string[];
  args?: string[];
  workingDir?: string;
  /** The container's environment. */
  config?: Record<string, string | number | boolean>;
  files?: FileSet[];
  providerContainer?: ProviderContainer;
}

export interface ImageDetails {
  imagePath?: string;
  username?: string;
  password?: string;
}

export interface FileSet {
  name: string;
  mountPath: string;
  /** Each file's content, by its name. */
  files: Record<string, string>;
}

export interface DefinitionSpec {
  kind: string;
  group: string;
  version: string;
  scope: string;
  validation?: { properties?: Record<string, JSONSchemaProps> };
}
