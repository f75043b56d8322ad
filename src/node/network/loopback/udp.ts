import { createSocket, type RemoteInfo } from 'node:dgram';
import { once } from 'node:events';
import type { UdpPort } from '../../driver.ts';
import { type Backends, isSame, pick } from '../balancing.ts';
import type { NodeFinder } from '../network-node.ts';
import type { Backend } from '../service-ports.ts';
import { type Bind, loopbackIp } from './ports.ts';

/** One client's datagrams. It has a port of its own on a node, by which the answers are told apart. */
interface Flow {
  readonly backend: Backend;
  readonly port: Promise<UdpPort | undefined>;
  readonly idle: NodeJS.Timeout;
}

const idleMs = 120_000;
const mostFlows = 512;

export function udpRelay(backends: () => Backends, nodeFor: NodeFinder): Bind {
  return async (port) => {
    const socket = createSocket('udp4');
    /** By the client's port, the least lately used first. */
    const flows = new Map<number, Flow>();
    let isOpen = true;
    let last: Backend | undefined;

    function end(client: number): void {
      const flow = flows.get(client);
      flows.delete(client);
      clearTimeout(flow?.idle);
      void flow?.port.then((bound) => bound?.close());
    }

    function begin(client: RemoteInfo, backend: Backend): Flow {
      const idle = setTimeout(() => end(client.port), idleMs);
      const bound = nodeFor(backend.nodeName).network.bindUdp(0, (answer, from) => {
        if (!isOpen || from.address !== backend.ip) return;
        idle.refresh();
        socket.send(answer, client.port, client.address);
      });
      return { backend, idle, port: bound.catch(() => (end(client.port), undefined)) };
    }

    socket.on('message', (message, client) => {
      const present = backends();
      const earlier = flows.get(client.port);
      const kept = earlier && present.usable.some((each) => isSame(each, earlier.backend)) ? earlier : undefined;
      if (!kept) end(client.port);
      const backend = kept?.backend ?? (last = pick(present, last));
      if (!backend) return;
      const flow = kept ?? begin(client, backend);
      flows.delete(client.port);
      flows.set(client.port, flow);
      if (flows.size > mostFlows) end(flows.keys().next().value ?? 0);
      flow.idle.refresh();
      void flow.port.then((bound) => bound?.send(message, { address: backend.ip, port: backend.port }));
    });
    await once(socket.bind(port, loopbackIp), 'listening').catch((error: unknown) => {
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
