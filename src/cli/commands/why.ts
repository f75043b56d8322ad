import { connect } from '../../client/connect.ts';
import { explanationLines } from '../../release/why/diagnosis.ts';
import { why } from '../../release/why/why.ts';
import type { ConnectionFlags, OutputFlags } from '../connection-flags.ts';
import { print } from '../output.ts';

export async function explain(subject: string, flags: ConnectionFlags & OutputFlags): Promise<void> {
  const { kubeconfig, context, namespace } = flags;
  const diagnosis = await why(await connect({ kubeconfig, context, namespace }), subject);
  const lines = diagnosis ? explanationLines(diagnosis) : [`Found nothing wrong with ${subject}.`];
  print(flags.output, diagnosis ?? null, lines.join('\n'));
}
