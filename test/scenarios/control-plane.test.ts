import { test } from 'vitest';
import { pinnaceCommand } from '../../tools/lib/cluster-process.ts';
import { needs } from '../support/programs.ts';
import { expectScenarioToAgree, scenariosIn } from '../support/scenarios.ts';

test.for(scenariosIn('control-plane'))('%s prints what it does on real Kubernetes', async (name, context) => {
  needs(context, 'kubectl', 'helm', 'curl');
  await expectScenarioToAgree(pinnaceCommand('--runtime none'), name);
});

test.for(['kubectl-basics', 'ownership'])(
  "%s agrees with upstream's own controllers on our server",
  async (name, context) => {
    needs(context, 'kubectl', 'kube-controller-manager', 'kube-scheduler');
    const command = `tools/with-real-controllers ${pinnaceCommand('--runtime none --controllers none')}`;
    await expectScenarioToAgree(command, `control-plane/${name}`);
  },
);
