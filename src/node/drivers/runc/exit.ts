import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { oneLine } from '../../../base/process.ts';
import type { ContainerExit } from '../../driver.ts';
import { terminationLog } from './bundle.ts';
import type { SavedContainer } from './container.ts';
import { readLog } from './log-reader.ts';
import { readPid, readRuncError, type RuncNode } from './runc.ts';
import { readExit } from './supervisor.ts';

const maxMessageBytes = 4096;

/** How a container ended, from what its supervisor, runc and the kernel left behind. */
export async function findExit(node: RuncNode, folder: string, saved: SavedContainer): Promise<ContainerExit> {
  const now = node.clock.now();
  const ending = await readExit(folder);
  if (!ending) return { code: 255, finishedAt: now, reason: 'Unknown' };
  const { code } = ending;
  const finishedAt = Math.max(saved.record.startedAt, Math.round(now - ending.msAgo));
  const wasOomKilled = code !== 0 && saved.cgroup !== undefined && (await node.cgroups.sawOomKill(saved.cgroup));
  if (!(await readPid(folder))) {
    const why = wasOomKilled ? 'container init was OOM-killed (memory limit too low?)' : await readRuncError(folder);
    const message = `OCI runtime create failed: ${why ?? (await lastOutput(folder))}`;
    return { code: 128, finishedAt, reason: 'StartError', message };
  }
  const message = (await terminationMessage(folder)) || undefined;
  return { code, finishedAt, reason: wasOomKilled ? 'OOMKilled' : code === 0 ? 'Completed' : 'Error', message };
}

async function terminationMessage(folder: string): Promise<string> {
  const file = join(folder, terminationLog);
  const { size } = await stat(file).catch(() => ({ size: 0 }));
  return size === 0 ? '' : text(createReadStream(file, { start: Math.max(0, size - maxMessageBytes), end: size }));
}

async function lastOutput(folder: string): Promise<string> {
  return oneLine(await text(await readLog(folder, undefined, { tailLines: 5 }, new AbortController().signal)));
}
