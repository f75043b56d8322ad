// Writes an answer that fits what the client can take (RFC 1035 and RFC 6891).
import {
  type Answer,
  AUTHORITATIVE_ANSWER,
  encode,
  type Packet,
  RECURSION_AVAILABLE,
  RECURSION_DESIRED,
  TRUNCATED_RESPONSE,
} from 'dns-packet';
import type { Transport } from './forward.ts';

export const codes = { success: 0, formatError: 1, serverFailure: 2, noSuchName: 3, notImplemented: 4 };
export const operationMask = 0x7800;

export interface Findings {
  readonly code: number;
  readonly answers?: Answer[];
  readonly authorities?: Answer[];
  /** Left out where they do not fit. */
  readonly additionals?: Answer[];
}

const headerBytes = 12;
const plainUdpBytes = 512;
const largestUdpBytes = 4096;
const pointerToQuestion = Buffer.of(0xc0, headerBytes);

export function encodeReply(query: Packet, findings: Findings, transport: Transport): Buffer {
  const { id, flags = 0, questions = [] } = query;
  const extension = query.additionals?.find((record) => record.type === 'OPT');
  const udpBytes = Math.min(Math.max(extension?.udpPayloadSize ?? 0, plainUdpBytes), largestUdpBytes);
  const own = (flags & (operationMask | RECURSION_DESIRED)) | AUTHORITATIVE_ANSWER | RECURSION_AVAILABLE;
  const head = encode({ id, type: 'response', flags: own | findings.code, questions });
  const tail = extension ? [encodeRecord({ ...extension, udpPayloadSize: udpBytes, options: [] })] : [];

  let room = (transport === 'TCP' ? 65_535 : udpBytes) - head.length - Buffer.concat(tail).length;
  const fitting = (records: readonly Answer[] = []): Buffer[] =>
    records.map((record) => encodeRecord(record, questions[0]?.name)).filter(({ length }) => (room -= length) >= 0);
  const answers = fitting(findings.answers);
  if (room < 0) head.writeUInt16BE(head.readUInt16BE(2) | TRUNCATED_RESPONSE, 2);
  const sections = [answers, fitting(findings.authorities), [...fitting(findings.additionals), ...tail]];
  for (const [index, { length }] of sections.entries()) head.writeUInt16BE(length, 6 + 2 * index);
  return Buffer.concat([head, ...sections.flat()]);
}

/** The library repeats each name in full, by which only a few pods of a headless Service would fit a datagram. */
function encodeRecord(record: Answer, questionName?: string): Buffer {
  if (record.name !== questionName) return encode({ answers: [record] }).subarray(headerBytes);
  return Buffer.concat([pointerToQuestion, encodeRecord({ ...record, name: '.' }).subarray(1)]);
}
