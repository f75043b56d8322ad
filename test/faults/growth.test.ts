import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { RawClient } from '../../tools/lib/raw-client.ts';
import { inParallel } from '../../tools/lib/until.ts';
import { longTest, report, sized } from './form.ts';
import { configMaps, startServer } from './server-process.ts';

const [updates, samples] = [sized(20_000, 100_000), 10];

test(
  `under ${updates} updates of 10 KB and a watcher that never reads, disk and memory level off`,
  longTest,
  async () => {
    const server = await startServer();
    const data = join(server.dir, 'data');
    const diskKiB = () =>
      Math.round(readdirSync(data).reduce((sum, name) => sum + statSync(join(data, name)).size, 0) / 1024);
    const version = (count: number) => ({
      metadata: { name: 'busy' },
      data: { text: String(count).padEnd(10_000, 'x') },
    });
    await server.http.must('POST', configMaps, version(-1));
    const watcher = new RawClient(server.kubeconfigPath);
    onTestFinished(() => watcher.close());
    watcher.open('GET', `${configMaps}?watch=1`).on('error', () => {});

    const [heap, disk] = [[], []];
    let count = 0;
    while (count < updates) {
      await inParallel(2, updates / samples, () => server.http.must('PUT', `${configMaps}/busy`, version(count++)));
      heap.push(await server.heapMiB());
      disk.push(diskKiB());
    }
    const peakMiB = server.memoryMiB('VmHWM');
    report('updates of one object', { updates, heapMiB: heap, peakMiB, diskKiB: disk });
    // The history is full after 3,300 updates. Kept versions would add 10 MiB for each thousand after that.
    const growth = (series: number[]) => Math.min(...series.slice(-3)) - Math.max(...series.slice(0, samples / 2));
    expect(growth(heap), heap.join()).toBeLessThan(10);
    // For what lies outside the heap, such as the watcher's unsent events: 1 GB in the full form.
    expect(peakMiB).toBeLessThan(600);
    expect(growth(disk), disk.join()).toBeLessThan(100);
    expect(Math.max(...disk)).toBeLessThan(20 * 1024);
  },
);
