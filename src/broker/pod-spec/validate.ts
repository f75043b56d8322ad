// The rules of a pod spec itself. The cluster judges the objects that are made from it.
import { PinnaceError } from '../../base/errors.ts';
import { equal } from '../../base/json.ts';
import type { FieldPath } from '../../release/manifest/positions.ts';
import type { FileSet, PodSpec } from './types.ts';

type Fault = [path: FieldPath, message: string];

export function* faultsOf({ containers, customResourceDefinitions = [] }: PodSpec): Generator<Fault> {
  if (containers.length === 0) yield [['containers'], 'require at least one container spec'];
  const fileSets = new Map<string, FileSet>();
  for (const [index, { name, image, imageDetails, files = [] }] of containers.entries()) {
    const at = ['containers', index];
    if (!name) yield [at, 'spec name is missing'];
    if (!image && !imageDetails?.imagePath) yield [at, 'spec image details is missing'];
    for (const [position, set] of files.entries()) {
      for (const message of fileSetFaults(set, fileSets.get(set.name))) yield [[...at, 'files', position], message];
      fileSets.set(set.name, set);
    }
  }
  for (const [index, definition] of customResourceDefinitions.entries())
    for (const key of ['kind', 'group', 'version', 'scope'] as const)
      if (!definition[key]) yield [['customResourceDefinition', index], `missing ${key} not valid`];
}

/** For a spec that may not have come from a text. */
export function checkPodSpec(spec: PodSpec): void {
  const messages = [...faultsOf(spec)].map(([, message]) => message);
  if (messages.length > 0) throw new PinnaceError(messages.join('; '));
}

function* fileSetFaults({ name, mountPath, files }: FileSet, namesake: FileSet | undefined): Generator<string> {
  if (!name) yield 'file set name is missing';
  if (!mountPath) yield `mount path is missing for file set "${name}"`;
  if (name && namesake && !equal(namesake.files, files))
    yield `file set "${name}" is given twice with different files: rename one`;
}
