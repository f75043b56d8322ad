import { ignoring } from '../../api/errors.ts';
import { PinnaceError } from '../../base/errors.ts';
import type { Address } from '../../broker/application/frontend.ts';
import type { ApplicationInfo } from '../../broker/application/lifecycle.ts';
import type { Broker } from '../../broker/broker.ts';
import type { Unit } from '../../broker/units/read.ts';
import type { ConnectionFlags, OutputFlags } from '../connection-flags.ts';
import { formatTable } from '../table.ts';
import { openBroker } from './app.ts';

interface StatusFlags extends ConnectionFlags, OutputFlags {
  readonly watch?: boolean;
}

interface Report extends Omit<ApplicationInfo, 'units'> {
  readonly wantedUnits: number;
  readonly addresses: Address[];
  readonly units: Unit[];
}

export async function status(name: string | undefined, flags: StatusFlags): Promise<void> {
  const broker = await openBroker(flags);
  const render = (reports: Report[]): string =>
    flags.output ? JSON.stringify(reports, undefined, flags.watch ? 0 : 2) : describe(reports, broker.model);
  if (!flags.watch) {
    const reports = await reportsOf(broker, name);
    if (name && reports.length === 0) throw new PinnaceError(`there is no application "${name}" in ${broker.model}`);
    return console.log(render(reports));
  }
  let shown = '';
  for await (const _ of broker.watchUnits(name, { burstMs: 100 })) {
    const text = render(await reportsOf(broker, name));
    if (text !== shown) console.log(shown && !flags.output ? `\n${text}` : text);
    shown = text;
  }
}

async function reportsOf(broker: Broker, only: string | undefined): Promise<Report[]> {
  const applications = (await broker.applications()).filter(({ name }) => !only || name === only);
  return Promise.all(
    applications.map(async ({ name, units: wantedUnits, exposedAt }) => {
      const [service, units] = await Promise.all([
        broker.service(name).catch(ignoring('NotFound')),
        broker.units(name),
      ]);
      return { name, wantedUnits, exposedAt, addresses: service?.addresses ?? [], units };
    }),
  );
}

function describe(reports: readonly Report[], model: string): string {
  if (reports.length === 0) return `No application in ${model}.`;
  const applications = reports.map(({ name, wantedUnits, addresses, exposedAt = '', units }) => [
    name,
    `${units.filter(({ status }) => status.status === 'running').length}/${wantedUnits}`,
    addresses.map(({ value }) => value).join(','),
    exposedAt,
  ]);
  const units = reports.flatMap((report) => report.units.map(unitRow));
  const tables = [formatTable([['APPLICATION', 'READY', 'ADDRESS', 'EXPOSED'], ...applications])];
  if (units.length > 0)
    tables.push(formatTable([['UNIT', 'STATUS', 'ADDRESS', 'PORTS', 'STORAGE', 'MESSAGE'], ...units]));
  return tables.join('\n\n');
}

function unitRow({ name, status, address, ports, filesystemInfo }: Unit): string[] {
  const storage = filesystemInfo.map(({ storageName, size }) => `${storageName}=${size}Mi`);
  return [name, status.status, address, ports.join(','), storage.join(','), status.message];
}
