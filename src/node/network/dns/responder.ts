import { randomInt } from 'node:crypto';
import { type Answer, decode, encode, type Question, RECURSION_DESIRED } from 'dns-packet';
import type { ControllerContext } from '../../../reconcile/context.ts';
import { type Forward, forwarder, type Transport } from './forward.ts';
import { codes, encodeReply, type Findings, operationMask } from './reply.ts';
import { lookUp, startOfAuthority } from './zone.ts';

/** Gives nothing for what deserves no answer, and rejects what is no DNS message. */
export type Responder = (query: Buffer, transport: Transport) => Promise<Buffer | undefined>;

const mostAliases = 8;

export function createResponder(
  { informers, signal }: Pick<ControllerContext, 'informers' | 'signal'>,
  forward: Forward = forwarder(signal),
): Responder {
  /** Nothing if the name is not the cluster's. */
  async function resolve({ name, type }: Question, aliases = 0): Promise<Findings | undefined> {
    const records = lookUp(informers, name);
    if (records === 'not ours') return undefined;
    if (records === 'no such name') return { code: codes.noSuchName, authorities: [startOfAuthority] };
    const [alias] = records;
    if (alias?.type === 'CNAME' && type !== 'CNAME') {
      if (aliases === mostAliases) return { code: codes.serverFailure };
      // A pod's resolver does not follow an alias by itself.
      const next = { name: alias.data, type };
      const { code, answers = [] } = (await resolve(next, aliases + 1)) ?? (await askOutside(next));
      return code === codes.serverFailure ? { code } : { code: codes.success, answers: [alias, ...answers] };
    }
    const answers = rotated(records.filter((record) => record.type === type || String(type) === 'ANY'));
    if (answers.length === 0) return { code: codes.success, authorities: [startOfAuthority] };
    const targets = new Set(answers.flatMap((record) => (record.type === 'SRV' ? record.data.target : [])));
    return { code: codes.success, answers, additionals: [...targets].flatMap(addressesOf) };
  }

  function addressesOf(name: string): Answer[] {
    const records = lookUp(informers, name);
    return Array.isArray(records) ? records.filter(({ type }) => type === 'A' || type === 'AAAA') : [];
  }

  async function askOutside(question: Question): Promise<Findings> {
    const query = encode({ id: randomInt(65_536), type: 'query', flags: RECURSION_DESIRED, questions: [question] });
    let answer = await forward(query, 'UDP');
    if (answer && decode(answer).flag_tc) answer = await forward(query, 'TCP');
    return { code: codes.success, answers: answer && decode(answer).answers };
  }

  async function findingsFor(flags: number, questions: readonly Question[]): Promise<Findings | undefined> {
    const [question] = questions;
    if (flags & operationMask) return { code: codes.notImplemented };
    return question && questions.length === 1 ? resolve(question) : { code: codes.formatError };
  }

  return async (message, transport) => {
    const query = decode(message);
    if (query.type === 'response') return undefined;
    const findings = await findingsFor(query.flags ?? 0, query.questions ?? []);
    const forwarded = findings ? undefined : await forward(message, transport);
    return forwarded ?? encodeReply(query, findings ?? { code: codes.serverFailure }, transport);
  };
}

/** Clients take the first address, so each answer begins with another. */
function rotated(records: Answer[]): Answer[] {
  return [...records.splice(records[0]?.type === 'A' ? randomInt(records.length) : 0), ...records];
}
