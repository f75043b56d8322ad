// Runs nothing, and says so. Containers start, pass probes and end as their rules say, on the cluster's clock.
import { kubernetesVersion } from '../../../api/cluster-facts.ts';
import { badRequest } from '../../../api/errors.ts';
import type { Container, Pod } from '../../../api/generated/core-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { PinnaceError } from '../../../base/errors.ts';
import { ipv4ToNumber, numberToIpv4, parseCidr } from '../../../base/ip.ts';
import type { Frozen } from '../../../base/json.ts';
import type { Driver, DriverFactory, DriverSetup, Sandbox } from '../../driver.ts';
import { checkRules, scriptFor, type SimulationRule } from './behaviour.ts';
import { SimulatedContainer } from './container.ts';
import { simulatedImages } from './images.ts';

interface SimulatedPod {
  sandbox: Sandbox;
  readonly containers: Map<SimulatedContainer, Frozen<Container>>;
}

const gibibyte = 2 ** 30;
const capacity = { cpus: 32, memoryBytes: 128 * gibibyte, storageBytes: 1024 * gibibyte };

export function simulatedDriver(rules: readonly SimulationRule[] = []): DriverFactory {
  checkRules(rules);
  return async (setup) => createDriver(setup, rules);
}

function createDriver(setup: DriverSetup, rules: readonly SimulationRule[]): Driver {
  const addresses = new AddressPool(setup.podCidr);
  const pods = new Map<string, SimulatedPod>();
  const containers = new Map<string, SimulatedContainer>();
  const refuse = (what: string) => async (): Promise<never> => {
    throw badRequest(
      `cannot ${what}: nothing runs on the simulated node "${setup.nodeName}". Use --runtime runc or docker.`,
    );
  };

  async function stopSandbox(podUid: string): Promise<void> {
    const pod = pods.get(podUid);
    if (!pod?.sandbox.running) return;
    for (const container of pod.containers.keys()) container.end(137);
    addresses.release(pod.sandbox.ip);
    pod.sandbox = { ...pod.sandbox, running: false };
  }

  function podChanged(pod: Shared<Pod>): void {
    for (const [container, spec] of pods.get(pod.metadata.uid)?.containers ?? []) {
      try {
        container.follow(scriptFor(rules, pod, spec, container.record.attempt));
      } catch (error) {
        setup.log.warn('a simulated container goes on as before', { pod: pod.metadata.name, error });
      }
    }
  }

  return {
    info: { name: 'simulated', version: kubernetesVersion.slice(1), nodeIp: addresses.gateway, ...capacity },
    images: simulatedImages(setup.clock, rules),
    simulation: { podChanged, probe: (id, kind) => containers.get(id)?.probe(kind) ?? { passes: false } },

    list: async () => ({
      sandboxes: [...pods.values()].map(({ sandbox }) => sandbox),
      containers: [...containers.values()].map(({ record }) => record),
    }),
    async createSandbox({ pod }) {
      const ip = pod.spec.hostNetwork ? addresses.gateway : addresses.take(pod.status.podIP);
      const sandbox = { podUid: pod.metadata.uid, ip, running: true };
      pods.set(sandbox.podUid, { sandbox, containers: new Map() });
      return sandbox;
    },
    stopSandbox,
    async removeSandbox(podUid) {
      await stopSandbox(podUid);
      for (const { record } of pods.get(podUid)?.containers.keys() ?? []) containers.delete(record.id);
      pods.delete(podUid);
    },
    async putVolume() {},
    createClaimData: async (volumeName) => `/simulated/${volumeName}`,
    async removeClaimData() {},

    async startContainer(spec) {
      const container = new SimulatedContainer(setup, spec, scriptFor(rules, spec.pod, spec.container, spec.attempt));
      containers.set(container.record.id, container);
      pods.get(spec.pod.metadata.uid)?.containers.set(container, spec.container);
      return container.record;
    },
    stopContainer: async (id, graceMs) => containers.get(id)?.stop(graceMs),
    async removeContainer(id) {
      const container = containers.get(id);
      if (container) pods.get(container.record.podUid)?.containers.delete(container);
      containers.delete(id);
    },
    async resizeContainer() {},

    async logs(id, options, signal) {
      const container = containers.get(id);
      if (!container) throw badRequest(`unable to retrieve container logs for simulated://${id}`);
      return container.logs(options, signal);
    },
    exec: refuse('run a command'),
    attach: refuse('attach'),
    dial: refuse('connect to a pod'),
    forward: refuse('forward a port'),
    usage: async () => new Map([...containers].map(([id, { usage }]) => [id, usage])),
    async close() {
      for (const podUid of pods.keys()) await stopSandbox(podUid);
    },
  };
}

/** Hands out addresses in turn, so that one that was just freed is the last to be used again. */
class AddressPool {
  readonly gateway: string;
  readonly #first: number;
  readonly #size: number;
  readonly #taken = new Set<number>();
  #next = 0;

  constructor(cidr: string) {
    const range = parseCidr(cidr);
    if (!range) throw new PinnaceError(`"${cidr}" is not a range of pod addresses, such as 10.244.0.0/24`);
    this.gateway = numberToIpv4(ipv4ToNumber(range.ip) + 1);
    this.#first = ipv4ToNumber(range.ip) + 2;
    this.#size = 2 ** (32 - range.prefix) - 3;
  }

  /** A pod keeps the address that it had before a restart, if that is free. */
  take(former: string | undefined): string {
    if (this.#taken.size >= this.#size) throw new PinnaceError('no IP addresses available in range set');
    const isFree = (index: number): boolean => index >= 0 && index < this.#size && !this.#taken.has(index);
    let index = former ? ipv4ToNumber(former) - this.#first : -1;
    while (!isFree(index)) index = this.#next++ % this.#size;
    this.#taken.add(index);
    return numberToIpv4(this.#first + index);
  }

  release(ip: string): void {
    this.#taken.delete(ipv4ToNumber(ip) - this.#first);
  }
}
