import { readFileSync } from 'node:fs';
import { expect, onTestFinished } from 'vitest';
import { pinnaceCommand, startClusterProcess } from '../../tools/lib/cluster-process.ts';
import { folderTest as test } from '../support/folder.ts';
import { needs, run } from '../support/programs.ts';
import { testImage, writeTestImage } from '../support/test-image.ts';

const bytes = 100_000_000;
/** A reader that begins late makes the data wait somewhere, which must not be in the cluster's process. */
const lateReader = '{ sleep 2; cmp - blob; }';
const transfers = {
  'exec, in': 'kubectl exec -i web -- sh -c "sleep 2; cat >/www/blob" <blob',
  'exec, out': `kubectl exec web -- cat /www/blob | ${lateReader}`,
  attach: `kubectl run -i --quiet --rm --restart=Never --image=${testImage} echo -- sh -c "sleep 2; md5sum" <blob | cmp - <(md5sum <blob)`,
  'port-forward': `exec 3< <(exec kubectl port-forward web :80 2>&1); trap "kill $!" EXIT; read -u 3 _ _ address _
    curl -sS "$address/blob" | ${lateReader}`,
};

test.for(['true', 'false'])(
  '100 MB pass each stream whole and are not held in memory (WebSocket: %s)',
  async (overWebSocket, { folder, skip }) => {
    needs({ skip }, 'sandbox', 'runc', 'nft', 'busybox', 'kubectl', 'curl');
    const up = pinnaceCommand(`--runtime runc --image "${await writeTestImage(folder)}"`);
    const cluster = await startClusterProcess(`env PINNACE_IMAGE_DIR="$DIR/images" ${up}`);
    onTestFinished(() => cluster.stop());
    const env = {
      HOME: folder,
      KUBECONFIG: cluster.kubeconfigPath,
      KUBECTL_REMOTE_COMMAND_WEBSOCKETS: overWebSocket,
      KUBECTL_PORT_FORWARD_WEBSOCKETS: overWebSocket,
    };
    const bash = (script: string) => run('bash', ['-eo', 'pipefail', '-c', script], { cwd: folder, env });
    const peakBytes = () =>
      1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${cluster.pid}/status`, 'utf8'))?.[1]);
    await bash(`head -c ${bytes} /dev/urandom >blob; kubectl wait --for=create serviceaccount/default
    kubectl run web --image=${testImage}; kubectl wait --for=condition=Ready pod/web`);

    const before = peakBytes();
    for (const [name, script] of Object.entries(transfers)) {
      await bash(script);
      expect(peakBytes() - before, name).toBeLessThan(bytes * 0.75);
    }
  },
);
