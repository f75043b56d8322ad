// A real etcd on loopback, whose members a test can kill, freeze and cut off.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { issueKeyPair, yearMs } from '../../src/base/certificates.ts';
import { EtcdClient } from '../../src/store/etcd/client.ts';
import { until } from '../../tools/lib/until.ts';
import { startRelay } from './relay.ts';

export async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

class Member {
  readonly address: string;
  readonly #flags: string[];
  #child?: ChildProcess;

  constructor(address: string, flags: string[]) {
    this.address = address;
    this.#flags = flags;
  }

  get pid() {
    return this.#child?.pid;
  }

  /** With the data that it had. */
  start() {
    this.#child ??= spawn('etcd', this.#flags, { stdio: 'ignore' });
  }

  async kill() {
    const child = this.#child;
    this.#child = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  /** Its connections stay open and nothing answers, as behind a broken network. */
  freeze() {
    this.#child?.kill('SIGSTOP');
  }

  thaw() {
    this.#child?.kill('SIGCONT');
  }
}

/** A CA with a certificate for etcd and one for its client. */
function writeCertificates(folder: string) {
  const authority = issueKeyPair({ subject: { commonName: 'etcd-ca' }, usages: ['authority'], lifetimeMs: yearMs });
  const write = (name: string, text: string) => (writeFileSync(join(folder, name), text), join(folder, name));
  const issue = (commonName: string, usages: ('server' | 'client')[]) => {
    const pair = issueKeyPair({ subject: { commonName }, usages, hosts: ['127.0.0.1'], lifetimeMs: yearMs }, authority);
    return { certFile: write(`${commonName}.crt`, pair.certificate), keyFile: write(`${commonName}.key`, pair.key) };
  };
  const caFile = write('ca.crt', authority.certificate);
  return {
    client: { caFile, ...issue('client', ['client']) },
    server: { caFile, ...issue('etcd', ['server', 'client']) },
  };
}

/** `url` is for `--store`, and with `tls`, `files` holds what its client needs. `isolate` needs `partitions`. Clients reach it at `host`. */
export async function startEtcd({ members: count = 1, tls = false, host = '127.0.0.1', partitions = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'etcd-'));
  const { client: files, server } = tls ? writeCertificates(folder) : { client: {}, server: undefined };
  const ports = await freePorts(2 * count);
  const peerAddresses = ports.slice(count).map((port) => `127.0.0.1:${port}`);
  const relays = partitions
    ? await Promise.all(peerAddresses.map((each) => startRelay(each, /x-peerurls: (\S+)/i)))
    : [];
  const peers = peerAddresses.map((direct, index) => `http://${relays[index]?.address ?? direct}`);
  const members = peers.map((peer, index) => {
    const address = `${host}:${ports[index]}`;
    const clientUrl = `${tls ? 'https' : 'http'}://${address}`;
    const settings = {
      name: `m${index}`,
      'data-dir': join(folder, `m${index}`),
      'listen-client-urls': clientUrl,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': `http://${peerAddresses[index]}`,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': peers.map((each, number) => `m${number}=${each}`).join(),
      ...(server && {
        'client-cert-auth': true,
        'trusted-ca-file': server.caFile,
        'cert-file': server.certFile,
        'key-file': server.keyFile,
      }),
    };
    const words = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    return new Member(address, words);
  });
  const url = `etcd://${members.map(({ address }) => address).join()}`;
  const client = new EtcdClient(
    members.map(({ address }) => address),
    { url, ...files },
  );
  const killAll = () => Promise.all(members.map((member) => member.kill()));
  const onExit = () => void killAll();
  process.on('exit', onExit);
  async function stop() {
    process.off('exit', onExit);
    client.members.close();
    await killAll();
    for (const relay of relays) relay.close();
    rmSync(folder, { recursive: true, force: true });
  }

  /** Cuts it off from the other members, while clients still reach it. The result joins it again. */
  function isolate(member: Member) {
    const index = members.indexOf(member);
    relays[index].cut();
    for (const relay of relays) relay.ban(peers[index]);
    return () => relays.forEach((relay) => (relay.ban(undefined), relay.mend()));
  }

  for (const member of members) member.start();
  await until('etcd to have a leader', () => client.revision('any'));
  return { url, files, members, client, isolate, stop };
}

export type TestEtcd = Awaited<ReturnType<typeof startEtcd>>;
