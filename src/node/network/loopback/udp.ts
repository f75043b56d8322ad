import { createSocket, type RemoteInfo } from 'node:dgram';
import { once } from 'node:events';
import type { UdpPort } from '../../driver.ts';
import { type Backends, isSame, pick } from '../balancing.ts';
import type { NodeFinder } from '../network-node.ts';
import type { Backend } from '../service-ports.ts';
import type { Bind } from './ports.ts';

/** One client's datagrams. It has a port of its own on a node, by which the answers are told apart. */
interface Flow {
  readonly backend: Backend;
  readonly port: Promise<UdpPort | undefined>;
  readonly idle: NodeJS.Timeout;
}

const idleMs = 120_000;
const mostFlows = 512;
const keyOf = ({ address, port }: RemoteInfo): string => `${address}:${port}`;

export function udpRelay(backends: () => Backends, nodeFor: NodeFinder): Bind {
  return async (port, ip) => {
    const socket = createSocket('udp4');
    /** By the client's address and port, the least lately used first. */
    const flows = new Map<string, Flow>();
    let isOpen = true;
    let last: Backend | undefined;

    function end(client: string): void {
      const flow = flows.get(client);
      flows.delete(client);
      clearTimeout(flow?.idle);
      void flow?.port.then((bound) => bound?.close());
    }

    function begin(client: RemoteInfo, backend: Backend): Flow {
      const idle = setTimeout(() => end(keyOf(client)), idleMs);
      const bound = nodeFor(backend.nodeName).network.bindUdp(0, (answer, from) => {
        if (!isOpen || from.address !== backend.ip) return;
        idle.refresh();
        socket.send(answer, client.port, client.address);
      });
      return { backend, idle, port: bound.catch(() => (end(keyOf(client)), undefined)) };
    }

    socket.on('message', (message, client) => {
      const present = backends();
      const earlier = flows.get(keyOf(client));
      const kept = earlier && present.usable.some((each) => isSame(each, earlier.backend)) ? earlier : undefined;
      if (!kept) end(keyOf(client));
      const backend = kept?.backend ?? (last = pick(present, last));
      if (!backend) return;
      const flow = kept ?? begin(client, backend);
      flows.delete(keyOf(client));
      flows.set(keyOf(client), flow);
      if (flows.size > mostFlows) end(flows.keys().next().value ?? '');
      flow.idle.refresh();
      void flow.port.then((bound) => bound?.send(message, { address: backend.ip, port: backend.port }));
    });
    await once(socket.bind(port, ip), 'listening').catch((error: unknown) => {
      socket.close();
      throw error;
    });
    socket.on('error', () => {});
    return {
      port: socket.address().port,
      close() {
        if (isOpen) socket.close();
        isOpen = false;
        for (const client of flows.keys()) end(client);
      },
    };
  };
}
