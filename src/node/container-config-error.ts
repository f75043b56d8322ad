import { PinnaceError } from '../base/errors.ts';

/** A driver's refusal that a pod's status shows as CreateContainerConfigError. */
export class ContainerConfigError extends PinnaceError {}
