import { Event } from '../../src/api/generated/core-v1.ts';
import type { Client } from '../../src/client/client.ts';
import {
  Machine,
  type MachineInterface,
  type MachineSpec,
  Network,
  type NetworkInterfaceSpec,
  Volume,
  type VolumeSpec,
} from '../../src/machines/index.ts';

export function machine(name: string, spec: Partial<MachineSpec> = {}): Machine {
  return Machine.of({ metadata: { name }, spec: { machineClassRef: { name: 'tiny' }, ...spec } });
}

export const volumeSpec = { volumeClassRef: { name: 'standard' }, resources: { storage: '8Mi' } };

export function volume(name: string, spec: VolumeSpec = {}): Volume {
  return Volume.of({ metadata: { name }, spec: { ...volumeSpec, ...spec } });
}

export function network(name: string, ...peers: string[]): Network {
  return Network.of({
    metadata: { name },
    spec: { peerings: peers.map((peer) => ({ name: peer, networkRef: { name: peer } })) },
  });
}

export const ownVirtualIp = {
  ephemeral: { virtualIPTemplate: { spec: { type: 'Public', ipFamily: 'IPv4' } } },
} as const;

/** An ephemeral interface, which is named after its network. */
export function nicIn(
  name: string,
  ips: string | string[],
  spec: Partial<NetworkInterfaceSpec> = {},
): MachineInterface {
  return {
    name,
    ephemeral: {
      networkInterfaceTemplate: {
        spec: { networkRef: { name }, ips: [ips].flat().map((value) => ({ value })), ...spec },
      },
    },
  };
}

/** What has been said about an object, as lines of `Reason: message`. */
export async function eventsOf(client: Client, name: string): Promise<string> {
  const events = await client.list(Event, { fieldSelector: `involvedObject.name=${name}` });
  return events.map(({ reason, message }) => `${reason}: ${message}`).join('\n');
}

export async function stateOf(client: Client, name: string) {
  return (await client.get(Machine, name)).status?.state;
}
