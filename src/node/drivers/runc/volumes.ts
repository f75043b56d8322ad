// Each volume of a pod is a folder, or a link to a path of the host.
import { randomUUID } from 'node:crypto';
import { existsSync, type Stats } from 'node:fs';
import { mkdir, readdir, rename, rm, stat, symlink } from 'node:fs/promises';
import { dirname, join, normalize, relative } from 'node:path';
import { PinnaceError } from '../../../base/errors.ts';
import { sh, type Script } from '../../../base/shell.ts';
import type { VolumeFile, VolumeSpec } from '../../driver.ts';
import { resolveInRoot } from '../../images/scoped-path.ts';
import { removeTree } from '../../user-namespace.ts';
import type { OciMount } from './oci-mounts.ts';
import { makeFolderWithMode, writeFileWithMode, type RuncNode } from './runc.ts';
import { podFolder } from './sandboxes.ts';

const currentData = '..data';

const hostPathChecks: Record<string, readonly [noun: string, holds: (stats: Stats) => boolean]> = {
  Directory: ['directory', (stats) => stats.isDirectory()],
  File: ['file', (stats) => stats.isFile()],
  Socket: ['socket file', (stats) => stats.isSocket()],
  CharDevice: ['character device', (stats) => stats.isCharacterDevice()],
  BlockDevice: ['block device', (stats) => stats.isBlockDevice()],
};

export function volumePath(node: RuncNode, podUid: string, name: string): string {
  return podFolder(node, podUid, 'volumes', plainName(name));
}

export async function createClaimData(node: RuncNode, volumeName: string): Promise<string> {
  const path = join(node.directory, 'claims', plainName(volumeName));
  await makeFolderWithMode(path, 0o777);
  return path;
}

export function removeClaimData(node: RuncNode, volumeName: string): Promise<void> {
  return removeTree(join(node.directory, 'claims', plainName(volumeName)));
}

export async function putVolume(node: RuncNode, podUid: string, name: string, volume: VolumeSpec): Promise<void> {
  const path = volumePath(node, podUid, name);
  if (volume.type === 'files') return putFiles(node, path, volume.files, volume.fsGroup);
  if (volume.type === 'host') await linkHostPath(path, volume.path, volume.check);
  else await makeFolderWithMode(path, 0o777);
  if (volume.type === 'empty' && volume.inMemory) await mountMemory(node, path, volume.sizeBytes);
  if (volume.fsGroup !== undefined) await changeOwners(node, shareWithGroup(path, volume.fsGroup, 'rw'));
}

/** Volumes of files are mounted read-only, so runc could not make the mount point of another volume inside one. */
export async function makeNestedMountPoints({ namespaces }: RuncNode, mounts: readonly OciMount[]): Promise<void> {
  for (const inner of mounts) {
    const around = mounts.filter(({ destination }) => inner.destination.startsWith(`${destination}/`));
    const [outer] = around.sort((a, b) => b.destination.length - a.destination.length);
    if (!outer || !existsSync(join(outer.source, currentData))) continue;
    const point = join(outer.source, resolveInRoot(outer.source, relative(outer.destination, inner.destination)));
    if (existsSync(point)) continue;
    const isFolder = (await stat(namespaces.inside(inner.source))).isDirectory();
    await makeFolderWithMode(isFolder ? point : dirname(point), 0o755);
    if (!isFolder) await writeFileWithMode(point, '', 0o644);
  }
}

async function mountMemory({ namespaces }: RuncNode, path: string, sizeBytes: number | undefined): Promise<void> {
  const [outside, inside] = await Promise.all([stat(path), stat(namespaces.inside(path))]);
  if (outside.dev !== inside.dev) return;
  const options = sizeBytes ? `mode=1777,size=${sizeBytes}` : 'mode=1777';
  await namespaces.shell.run('mount a volume in memory', sh`mount -t tmpfs -o ${options} tmpfs ${path}`);
}

async function linkHostPath(link: string, path: string, check = ''): Promise<void> {
  const find = (): Promise<Stats | undefined> => stat(path).catch(() => undefined);
  if (!(await find())) {
    if (check === '' || check === 'DirectoryOrCreate') await makeFolderWithMode(path, 0o755);
    if (check === 'FileOrCreate') await writeFileWithMode(path, '', 0o644);
  }
  const [noun, holds] = hostPathChecks[check.replace('OrCreate', '')] ?? [];
  const stats = await find();
  if (holds && !(stats && holds(stats))) throw new PinnaceError(`hostPath type check failed: ${path} is not a ${noun}`);
  await mkdir(dirname(link), { recursive: true });
  await replaceLink(link, path);
}

/**
 * The layout that programs watch for: each name is a link through `..data`, which is a link to the current version.
 * So one rename changes all files.
 */
async function putFiles(node: RuncNode, path: string, files: readonly VolumeFile[], fsGroup?: number): Promise<void> {
  await makeFolderWithMode(path, 0o1777);
  const stamp = new Date(node.clock.now()).toISOString().slice(0, 19).replaceAll(/\D/g, '_');
  const version = `..${stamp}.${randomUUID().slice(0, 8)}`;
  const names = files.map((file) => insideVolume(file.path));
  const folders = new Set(names.flatMap((name) => foldersAbove(name)));
  for (const folder of ['.', ...folders]) await makeFolderWithMode(join(path, version, folder), 0o755);
  await Promise.all(files.map((file) => writeFileWithMode(join(path, version, file.path), file.content, file.mode)));

  const owners = files.flatMap(({ owner, path: name }) =>
    owner ? sh`chown ${owner} ${join(path, version, name)};` : [],
  );
  const group = fsGroup === undefined ? [] : [shareWithGroup(path, fsGroup, 'r')];
  if (owners.length + group.length > 0) await changeOwners(node, sh`${owners} ${group}`);

  const earlier = await readdir(path, { withFileTypes: true });
  await replaceLink(join(path, currentData), version);
  const topNames = new Set(names.map((name) => name.split('/')[0] ?? name));
  for (const name of topNames)
    if (!earlier.some((entry) => entry.name === name)) await symlink(join(currentData, name), join(path, name));
  // Anything else in there is the mount point of another volume.
  const ours = earlier.filter((entry) => entry.isSymbolicLink() || entry.name.startsWith('..'));
  const current = new Set([version, currentData, ...topNames]);
  for (const { name } of ours) if (!current.has(name)) await removeTree(join(path, name));
}

function shareWithGroup(path: string, group: number, access: 'r' | 'rw'): Script {
  // With the slash, a link to the volume is followed. No link inside it is.
  const root = `${path}/`;
  return sh`chgrp -hR ${group} ${root}; chmod -R ${`ug+${access}`} ${root}; find ${root} -type d -exec chmod ug+x,g+s {} +`;
}

/** Where root is the only user, everything is already its own. */
async function changeOwners({ namespaces }: RuncNode, script: Script): Promise<void> {
  if (namespaces.record.hasOtherUsers) await namespaces.shell.run("set a volume's owner", script);
}

async function replaceLink(link: string, target: string): Promise<void> {
  await rm(`${link}_tmp`, { force: true });
  await symlink(target, `${link}_tmp`);
  await rename(`${link}_tmp`, link);
}

/** Outermost first. */
function foldersAbove(path: string): string[] {
  return path.includes('/') ? [...foldersAbove(dirname(path)), dirname(path)] : [];
}

function insideVolume(path: string): string {
  const name = normalize(path);
  if (/^(?:\/|\.\.|\.$)/.test(name))
    throw new PinnaceError(`invalid path: "${path}" must name a file inside the volume`);
  return name;
}

function plainName(name: string): string {
  if (!/^\w[\w.-]*$/.test(name)) throw new PinnaceError(`"${name}" is not a volume's name`);
  return name;
}
