import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, PinnaceError } from '../../../base/errors.ts';
import type { ContainerSpec } from '../../driver.ts';

/** A profile of type Localhost lies in the folder `seccomp` of the node's directory. */
export async function readLocalSeccompProfile(directory: string, spec: ContainerSpec): Promise<object | undefined> {
  const { type, localhostProfile = '' } = spec.container.securityContext?.seccompProfile ?? {};
  if (type !== 'Localhost') return undefined;
  const path = join(directory, 'seccomp', join('/', localhostProfile));
  try {
    return JSON.parse(new TextDecoder().decode(await readFile(path))) as object;
  } catch (cause) {
    throw new PinnaceError(`cannot load seccomp profile "${path}": ${messageOf(cause)}`, { cause });
  }
}
