// kubectl and helm scripts, with what they printed on real Kubernetes in NAME.out beside NAME.sh.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { type ClusterProcess, startClusterProcess } from '../../tools/lib/cluster-process.ts';
import { until } from '../../tools/lib/until.ts';

const root = join(import.meta.dirname, '../scenarios');

/** Such as `node/first-pod`. */
export function scenariosIn(folder: string) {
  return readdirSync(join(root, folder)).flatMap((file) =>
    file.endsWith('.sh') ? `${folder}/${file.slice(0, -3)}` : [],
  );
}

export async function playScenario(cluster: ClusterProcess, name: string) {
  await until('the controllers', () =>
    cluster.http.must('GET', '/api/v1/namespaces/default/configmaps/kube-root-ca.crt'),
  );
  const home = join(cluster.dir, 'scenario');
  mkdirSync(home);
  const words = ['150', 'bash', '-c', '. "$0"; . "$1"', join(root, 'prelude.sh'), join(root, `${name}.sh`)];
  return new Promise<{ stdout: string; stderr: string }>((resolve) => {
    const env = { ...process.env, HOME: home, KUBECONFIG: cluster.kubeconfigPath };
    execFile('timeout', words, { cwd: home, env }, (_, stdout, stderr) => resolve({ stdout, stderr })).stdin?.end();
  });
}

/** Plays the script on a fresh cluster, which `command` starts. */
export async function expectScenarioToAgree(command: string, name: string) {
  await expectPlayToAgree(await startClusterProcess(command), name);
}

/** Stops the cluster afterwards. */
export async function expectPlayToAgree(cluster: ClusterProcess, name: string) {
  try {
    const { stdout, stderr } = await playScenario(cluster, name);
    const context = `standard error:\n${stderr.slice(-2000)}\nthe cluster's log:\n${cluster.log().slice(-2000)}`;
    expect(stdout, context).toBe(readFileSync(join(root, `${name}.out`), 'utf8'));
  } finally {
    await cluster.stop();
  }
}
