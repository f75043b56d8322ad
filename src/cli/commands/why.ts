import { connect } from '../../client/connect.ts';
import { explanationLines } from '../../release/why/diagnosis.ts';
import { why } from '../../release/why/why.ts';
import type { ConnectionFlags, OutputFlags } from '../connection-flags.ts';

export async function explain(subject: string, flags: ConnectionFlags & OutputFlags): Promise<void> {
  const { kubeconfig, context, namespace } = flags;
  const diagnosis = await why(await connect({ kubeconfig, context, namespace }), subject);
  if (flags.output) console.log(JSON.stringify(diagnosis ?? null, undefined, 2));
  else console.log(diagnosis ? explanationLines(diagnosis).join('\n') : `Found nothing wrong with ${subject}.`);
}
