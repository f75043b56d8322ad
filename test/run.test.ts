import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { cliTest as test } from './support/cli.ts';
import { engineNeeds, TestEngine } from './support/docker-engine.ts';
import { needs, pinnace, run } from './support/programs.ts';
import { testImage, writeTestImage } from './support/test-image.ts';

test.for(['runc', 'docker'])('killed while a pod runs on %s, run leaves nothing', async (runtime, { home, skip }) => {
  needs({ skip }, 'sandbox', 'kubectl', 'busybox', ...(runtime === 'runc' ? ['runc'] : engineNeeds));
  const engine = runtime === 'docker' ? await TestEngine.start() : undefined;
  onTestFinished(() => engine?.remove());
  Object.assign(home.env, { HOME: home.folder }, engine?.env);
  const mark = `left-by-${runtime}`;
  const pod = `kubectl run web --image=${testImage} -- sh -c 'echo said; sleep 600; : ${mark}'`;
  const script = `${pod} && kubectl wait --for=condition=Ready --timeout=2m pod/web && "${pinnace}" export out; sleep 600`;
  const image = await writeTestImage(home.folder);
  const { child, ended, prints } = home.start('run', '--runtime', runtime, '--image', image, '--', 'sh', '-c', script);
  await prints(/Exported/);
  expect(readFileSync(join(home.folder, 'out/namespaces/default/logs/web/web.log'), 'utf8')).toMatch(/Z said\n$/);

  child.kill('SIGKILL');
  await ended;
  expect(await run('ps', ['-e', '-o', 'args'])).not.toContain(mark);
  expect(readdirSync(home.temporary)).toEqual([]);
  expect(readFileSync('/proc/self/mountinfo', 'utf8')).not.toContain(home.folder);
  if (engine) expect([await engine.docker('ps', '-aq'), await engine.docker('volume', 'ls', '-q')]).toEqual(['', '']);
});

test('--kube-version satisfies a chart that wants an older cluster', async ({ home, skip }) => {
  needs({ skip }, 'helm');
  home.env.HOME = home.folder;
  mkdirSync(join(home.folder, 'chart'));
  const chart = { apiVersion: 'v2', name: 'old', version: '1.0.0', kubeVersion: '<1.30.0' };
  writeFileSync(join(home.folder, 'chart/Chart.yaml'), JSON.stringify(chart));
  const install = (...flags: string[]) =>
    home.cli('run', '--runtime', 'none', ...flags, '--', 'helm', 'install', 'old', './chart');
  expect(await install()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('incompatible with Kubernetes v1.34'),
  });
  expect(await install('--kube-version', '1.29')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('deployed'),
  });
});
