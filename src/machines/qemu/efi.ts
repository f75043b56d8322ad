// OVMF, and its store of variables: a firmware volume that holds authenticated variables one after another.
import { existsSync } from 'node:fs';
import { PinnaceError } from '../../base/errors.ts';
import type { EfiVariable } from '../api/compute.ts';

export interface Firmware {
  readonly code: string;
  readonly variables: string;
}

const places = [
  ['/usr/share/OVMF', 'OVMF_CODE_4M.fd', 'OVMF_VARS_4M.fd'],
  ['/usr/share/OVMF', 'OVMF_CODE.fd', 'OVMF_VARS.fd'],
  ['/usr/share/edk2/ovmf', 'OVMF_CODE.fd', 'OVMF_VARS.fd'],
  ['/usr/share/edk2/x64', 'OVMF_CODE.4m.fd', 'OVMF_VARS.4m.fd'],
  ...['/usr', '/usr/local', '/opt/homebrew'].map((prefix) => [
    `${prefix}/share/qemu`,
    'edk2-x86_64-code.fd',
    'edk2-i386-vars.fd',
  ]),
];
const storeHeaderBytes = 28;
const headerBytes = 60;
const startMark = 0x55aa;
const stateAdded = 0x3f;
/** Non-volatile, and visible both while booting and to the running system. */
const attributes = 7;
/** OVMF's limit for one variable, with its header and name. */
const longestVariableBytes = 0x8400;

export function findFirmware(): Firmware {
  const found = places
    .map(([folder, code, variables]) => ({ code: `${folder}/${code}`, variables: `${folder}/${variables}` }))
    .find(({ code, variables }) => existsSync(code) && existsSync(variables));
  if (!found)
    throw new PinnaceError('this machine boots through EFI, and OVMF is not installed. Install the package ovmf.');
  return found;
}

/** The first three groups of a GUID are little-endian. */
function guidBytes(uuid: string): Buffer {
  return Buffer.concat(
    uuid
      .split('-')
      .map((group, index) => (index < 3 ? Buffer.from(group, 'hex').reverse() : Buffer.from(group, 'hex'))),
  );
}

function encode({ name, uuid, value }: EfiVariable): Buffer {
  const [header, nameBytes, content] = [
    Buffer.alloc(headerBytes),
    Buffer.from(`${name}\0`, 'utf16le'),
    Buffer.from(value),
  ];
  header.writeUInt16LE(startMark);
  header.writeUInt8(stateAdded, 2);
  header.writeUInt32LE(attributes, 4);
  header.writeUInt32LE(nameBytes.length, 36);
  header.writeUInt32LE(content.length, 40);
  guidBytes(uuid).copy(header, 44);
  return Buffer.concat([header, nameBytes, content]);
}

/** A copy of the firmware's own store, with these added. */
export function withVariables(template: Buffer, variables: readonly EfiVariable[]): Buffer {
  const store = Buffer.from(template);
  const start = store.readUInt16LE(48);
  const end = start + store.readUInt32LE(start + 16);
  const aligned = (offset: number): number => (offset + 3) & ~3;
  let at = start + storeHeaderBytes;
  while (store.readUInt16LE(at) === startMark)
    at = aligned(at + headerBytes + store.readUInt32LE(at + 36) + store.readUInt32LE(at + 40));
  for (const variable of variables) {
    const bytes = encode(variable);
    // The firmware needs room for variables of its own.
    if (bytes.length > longestVariableBytes || at + bytes.length > end - longestVariableBytes / 2)
      throw new PinnaceError(
        `the EFI variable "${variable.name}" does not fit into the firmware's store, at ${bytes.length} bytes`,
      );
    at = aligned(at + bytes.copy(store, at));
  }
  return store;
}
