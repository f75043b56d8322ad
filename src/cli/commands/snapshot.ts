import { text } from 'node:stream/consumers';
import { writeFileAtomically } from '../../base/files.ts';
import { parseSnapshot } from '../../cluster/controls/snapshot.ts';
import type { OutputFlags } from '../connection-flags.ts';
import type { ClusterFlags } from '../locate.ts';
import { print } from '../output.ts';
import { askControls } from './controls.ts';

export async function save(file: string, flags: ClusterFlags & OutputFlags): Promise<void> {
  const content = await text(await askControls('snapshot', flags));
  const { commits } = parseSnapshot(content, 'that the cluster sent');
  await writeFileAtomically(file, content, { flush: true });
  print(
    flags.output,
    { file, objects: commits.length },
    `Saved ${commits.length} objects to ${file}. It holds Secrets and the cluster's keys.`,
  );
}

export { restore } from './store.ts';
