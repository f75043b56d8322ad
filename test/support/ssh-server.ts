// A real sshd on loopback, with keys and configuration of its own in one folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { findProgram, run } from './programs.ts';

export async function startSshServer(folder: string) {
  const at = (name: string) => join(folder, name);
  for (const key of ['host', 'known', 'stranger'])
    await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(key)]);
  // sshd insists on it. The sandbox has a /run of its own.
  mkdirSync('/run/sshd', { recursive: true });
  writeFileSync(
    at('sshd_config'),
    `HostKey ${at('host')}
    AuthorizedKeysFile ${at('known.pub')}
    AddressFamily inet
    GatewayPorts clientspecified
    StrictModes no
    PasswordAuthentication no
    KbdInteractiveAuthentication no\n`,
  );

  // One sshd for each connection, as under inetd, so that a test can break them.
  const connections = new Set<Socket>();
  let isDown = false;
  const server = createServer((socket) => {
    if (isDown) return void socket.destroy();
    const sshd = spawn(findProgram('sshd') ?? '', ['-i', '-q', '-f', at('sshd_config')]);
    socket.on('error', () => {}).pipe(sshd.stdin.on('error', () => {}));
    sshd.stdout.pipe(socket);
    connections.add(socket.once('close', () => (connections.delete(socket), sshd.stdin.end())));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;

  writeFileSync(at('known_hosts'), `[127.0.0.1]:${port} ${readFileSync(at('host.pub'), 'utf8')}`);
  writeFileSync(
    at('ssh_config'),
    `Host stranger
      IdentityFile ${at('stranger')}
    Host * !stranger
      IdentityFile ${at('known')}
    Host impostor
      UserKnownHostsFile /dev/null
    Host *
      HostName 127.0.0.1
      IdentityAgent none
      UserKnownHostsFile ${at('known_hosts')}
      GlobalKnownHostsFile /dev/null\n`,
  );
  // ssh looks for its configuration in the account's home, whatever HOME says.
  mkdirSync(at('bin'));
  const wrapper = `#!/bin/sh\nexec '${findProgram('ssh')}' -F '${at('ssh_config')}' "$@"\n`;
  writeFileSync(at('bin/ssh'), wrapper, { mode: 0o755 });

  const setDown = (down: boolean) => {
    isDown = down;
    if (down) for (const socket of connections) socket.destroy();
  };
  return {
    /** The alias `stranger` has a key that is refused, and `impostor` does not know the server's. */
    url: (alias = 'box') => `ssh://${userInfo().username}@${alias}:${port}`,
    /** With it, `ssh` uses this folder's configuration. */
    path: `${at('bin')}${delimiter}${process.env.PATH}`,
    connections,
    setDown,
    stop: () => (setDown(true), server[Symbol.asyncDispose]()),
  };
}
