// How a simulated container behaves, by the cluster's rules and its pod's annotations.
import type { Container, Pod } from '../../../api/generated/core-v1.ts';
import type { Shared } from '../../../api/kind.ts';
import { isSidecar } from '../../../api/pods.ts';
import { millisOf, parseQuantity, unitsOf } from '../../../api/quantity.ts';
import { hasLabels, type Labels } from '../../../api/selectors.ts';
import { parseDuration } from '../../../api/time.ts';
import { PinnaceError } from '../../../base/errors.ts';
import { type Frozen, getOwn } from '../../../base/json.ts';

/** Times are durations such as `90s` or `1h30m`, on the cluster's clock. */
export interface SimulatedBehaviour {
  readonly pullTime?: string;
  /** Each pull fails with this message. */
  readonly pullError?: string;
  /** Until then its startup and readiness probes fail. */
  readonly readyAfter?: string;
  readonly ready?: boolean;
  /** If false, its liveness probe fails. */
  readonly live?: boolean;
  /** It ends after this time, or with `forever` not at all. */
  readonly runTime?: string;
  /** It ends, and with this code. */
  readonly exitCode?: number;
  readonly outOfMemory?: boolean;
  /** `exitCode` and `outOfMemory` hold only for this many runs. */
  readonly failingRuns?: number;
  /** How long it takes to end after the stop signal. */
  readonly stopTime?: string;
  readonly logs?: string;
  /** What it uses, such as `250m`. */
  readonly cpu?: string;
  readonly memory?: string;
}

/** Later rules go over earlier ones, and annotations over all. */
export interface SimulationRule extends SimulatedBehaviour {
  /** All that is given must hold. Without `container`, a rule leaves out init containers and sidecars. */
  readonly match?: {
    readonly namespace?: string;
    readonly name?: string | RegExp;
    readonly labels?: Labels;
    readonly container?: string;
    readonly image?: string | RegExp;
  };
}

/** One run of a container, as it will go. */
export interface Script {
  readonly pullMs: number;
  readonly pullError?: string;
  readonly readyAfterMs: number;
  readonly ready: boolean;
  readonly live: boolean;
  /** It is meant to finish, as an init container or that of a Job is. */
  readonly isTask: boolean;
  readonly runMs: number;
  readonly exitCode: number;
  readonly outOfMemory: boolean;
  readonly stopMs: number;
  readonly logs: string;
  readonly cpuMillis: number;
  readonly memoryBytes: number;
}

const prefix = 'simulate.pinnace/';

const millisecondsOf = (text = '0'): number => (text === 'forever' ? Infinity : (parseDuration(text) ?? Number.NaN));

type Form = readonly [expected: string, read: (text: string) => unknown];
const anyText: Form = ['text', (text) => text];
const duration: Form = ['a duration such as 30s', (text) => (millisecondsOf(text) >= 0 ? text : undefined)];
const flag: Form = ['true or false', (text) => (/^(true|false)$/.test(text) ? text === 'true' : undefined)];
const count: Form = ['a whole number', (text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined)];
const quantity: Form = [
  'a quantity such as 250m or 64Mi',
  (text) => ((parseQuantity(text)?.nanos ?? -1) >= 0 ? text : undefined),
];

const forms: Record<keyof SimulatedBehaviour, Form> = {
  pullTime: duration,
  pullError: anyText,
  readyAfter: duration,
  ready: flag,
  live: flag,
  runTime: duration,
  exitCode: count,
  outOfMemory: flag,
  failingRuns: count,
  stopTime: duration,
  logs: anyText,
  cpu: quantity,
  memory: quantity,
};

function readSetting(setting: string, text: string, where: string): unknown {
  const [expected, read] = getOwn<Form>(forms, setting) ?? [];
  if (!read) throw new PinnaceError(`${where} is not a setting of simulated pods. See docs/simulated-nodes.md.`);
  const value = read(text);
  if (value === undefined) throw new PinnaceError(`${where} must be ${expected}, not "${text}"`);
  return value;
}

export function checkRules(rules: readonly SimulationRule[]): void {
  for (const [index, { match, ...behaviour }] of rules.entries()) {
    for (const [setting, value] of Object.entries(behaviour)) {
      if (value !== undefined) readSetting(setting, String(value), `"${setting}" of simulation rule ${index}`);
    }
  }
}

/** Throws a PinnaceError that names an annotation which cannot be read. */
export function scriptFor(
  rules: readonly SimulationRule[],
  pod: Shared<Pod>,
  container: Frozen<Container>,
  attempt: number,
): Script {
  const isOwn = pod.spec.containers.some(({ name }) => name === container.name);
  const isInit = !isSidecar(container) && !!pod.spec.initContainers?.some(({ name }) => name === container.name);
  const behaviour = [
    ...rules.filter(({ match = {} }) => (isOwn || match.container) && matches(match, pod, container)),
    isOwn ? annotated(pod, undefined) : {},
    annotated(pod, container.name),
  ].reduce<SimulatedBehaviour>((all, each) => ({ ...all, ...each }), {});

  const { exitCode, outOfMemory = false } = attempt < (behaviour.failingRuns ?? Infinity) ? behaviour : {};
  const isTask = isInit || (isOwn && pod.spec.restartPolicy !== 'Always');
  const { runTime = isTask || outOfMemory || exitCode !== undefined ? '0' : 'forever' } = behaviour;
  return {
    pullMs: millisecondsOf(behaviour.pullTime),
    pullError: behaviour.pullError,
    readyAfterMs: millisecondsOf(behaviour.readyAfter),
    ready: behaviour.ready ?? true,
    live: behaviour.live ?? true,
    isTask,
    runMs: millisecondsOf(runTime),
    exitCode: outOfMemory ? 137 : (exitCode ?? 0),
    outOfMemory,
    stopMs: millisecondsOf(behaviour.stopTime),
    logs: behaviour.logs ?? '',
    cpuMillis: millisOf(behaviour.cpu),
    memoryBytes: unitsOf(behaviour.memory),
  };
}

function matches(
  match: NonNullable<SimulationRule['match']>,
  { metadata }: Shared<Pod>,
  container: Frozen<Container>,
): boolean {
  const fits = (wanted: string | RegExp | undefined, text = ''): boolean =>
    wanted instanceof RegExp ? text.search(wanted) >= 0 : (wanted ?? text) === text;
  return (
    fits(match.namespace, metadata.namespace) &&
    fits(match.name, metadata.name) &&
    fits(match.container, container.name) &&
    fits(match.image, container.image) &&
    hasLabels(match.labels, metadata.labels)
  );
}

/** `simulate.pinnace/exit-code` is for the pod's own containers, and `simulate.pinnace/exit-code.setup` for that one. */
function annotated({ metadata }: Shared<Pod>, containerName: string | undefined): SimulatedBehaviour {
  const settings = Object.entries(metadata.annotations ?? {}).flatMap(([key, text]) => {
    const [name = '', container] = key.slice(prefix.length).split('.');
    if (!key.startsWith(prefix) || container !== containerName) return [];
    const setting = name.replaceAll(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
    return [[setting, readSetting(setting, text, `the annotation ${key}`)] as const];
  });
  return Object.fromEntries(settings);
}
