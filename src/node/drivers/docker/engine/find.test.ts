import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { folderTest as test } from '../../../../../test/support/folder.ts';
import { EngineGone } from './client.ts';
import { type Machine, targetOf } from './endpoint.ts';
import { findEngine } from './find.ts';

const debian = { Version: '20.10.24', ApiVersion: '1.41', MinAPIVersion: '1.12', Os: 'linux', Arch: 'amd64' };

function machineIn(home: string, env: NodeJS.ProcessEnv = {}): Machine {
  return { env, home, platform: 'linux', runFolder: join(home, 'run') };
}

async function answerAt(path: string, version: object | string = debian): Promise<string> {
  await mkdir(dirname(path), { recursive: true });
  const server = createServer((_, response) =>
    response.end(typeof version === 'string' ? version : JSON.stringify(version)),
  );
  onTestFinished(() => void server.close());
  await once(server.listen(path), 'listening');
  return `unix://${path}`;
}

async function save(path: string, content: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
}

test('DOCKER_HOST comes before the current context, and that before the usual sockets', async ({ folder }) => {
  const found = async (env?: NodeJS.ProcessEnv): Promise<string> =>
    (await findEngine(machineIn(folder, env))).endpoint.address;
  await expect(found()).rejects.toThrow('no Docker engine was found');
  expect(await answerAt(join(folder, '.rd/docker.sock'))).toBe(await found());
  expect(await answerAt(join(folder, '.colima/default/docker.sock'))).toBe(await found());

  const Host = await answerAt(join(folder, 'context.sock'));
  const id = createHash('sha256').update('work').digest('hex');
  await save(
    join(folder, '.docker/contexts/meta', id, 'meta.json'),
    JSON.stringify({ Endpoints: { docker: { Host } } }),
  );
  await save(join(folder, '.docker/config.json'), '\uFEFF{\r\n"currentContext": "work"\r\n}\r\n');
  expect(await found()).toBe(Host);
  expect(await found({ DOCKER_CONTEXT: 'default' })).toContain('colima');
  await expect(found({ DOCKER_CONTEXT: 'other' })).rejects.toThrow('the Docker context "other" does not exist');

  const DOCKER_HOST = await answerAt(join(folder, 'named.sock'));
  expect(await found({ DOCKER_HOST })).toBe(DOCKER_HOST);
  await expect(found({ DOCKER_HOST: `${DOCKER_HOST}-not` })).rejects.toThrow(/is not running.*DOCKER_HOST names/);
});

test('a settings file that is not JSON is named, and not quoted', async ({ folder }) => {
  await save(join(folder, '.docker/config.json'), '{"auths": secret');
  await expect(findEngine(machineIn(folder))).rejects.toThrow(/config.json is not JSON$/);
});

test.for([
  [debian, '1.41'],
  [{ ...debian, ApiVersion: '1.52', MinAPIVersion: '1.44' }, '1.44'],
] as const)('the oldest API version that both speak is used: %j', async ([version, apiVersion], { folder }) => {
  await answerAt(join(folder, 'run/docker.sock'), version);
  expect(await findEngine(machineIn(folder))).toMatchObject({ apiVersion });
});

test.for([
  [{ ...debian, Version: '19.03.15', ApiVersion: '1.40' }, 'is too old: 19.03.15'],
  [{ ...debian, Os: 'windows' }, 'Switch it to Linux containers'],
  ['<html>', 'is not a Docker engine'],
] as const)('what cannot be used is refused with the cause: %j', async ([version, cause], { folder }) => {
  await answerAt(join(folder, 'run/docker.sock'), version);
  await expect(findEngine(machineIn(folder))).rejects.toThrow(cause);
});

test('a socket without permission says which group to join', () => {
  const denied = Object.assign(new Error('connect EACCES'), { code: 'EACCES' });
  expect(new EngineGone({ address: 'unix:///a.sock' }, denied).message).toMatch(/a.sock is denied. Join the group/);
});

test('addresses are read as the Docker CLI reads them', () => {
  const tls = { folder: '', verify: true };
  expect(targetOf({ address: 'npipe:////./pipe/docker_engine' })).toEqual({
    socketPath: String.raw`\\.\pipe\docker_engine`,
  });
  expect(targetOf({ address: 'tcp://engine.test', tls })).toEqual({ host: 'engine.test', port: 2376 });
  expect(targetOf({ address: '[::1]:5' })).toEqual({ host: '::1', port: 5 });
  expect(() => targetOf({ address: 'ssh://me@engine.test' })).toThrow('ssh -L');
  expect(() => targetOf({ address: '/docker.sock' })).toThrow('Use unix://PATH');
});
