import type { Probe } from '../../api/generated/core-v1.ts';
import { messageOf } from '../../base/errors.ts';
import type { Frozen } from '../../base/json.ts';
import type { ProbeKind } from '../driver.ts';
import { type PodContext, recordEvent } from '../pods/pod-context.ts';
import type { ContainerSlot } from '../pods/state.ts';
import { runCheck } from './checks.ts';
import { checkTarget } from './hooks.ts';
import { type Answer, ProbeLoop } from './probe-loop.ts';

type OnUnhealthy = (kind: ProbeKind, graceSeconds: number | undefined) => void;

const titles = { startup: 'Startup', readiness: 'Readiness', liveness: 'Liveness' };
/** A simulated container can be unready without having a probe. */
const impliedProbe: Probe = { failureThreshold: 1 };

/** Keeps `started` and `ready` of one run of a container, and tells when it is to be killed. */
export class Prober {
  readonly #context: PodContext;
  readonly #slot: ContainerSlot;
  readonly #containerId: string;
  readonly #onUnhealthy: OnUnhealthy;
  readonly #loops = new Map<ProbeKind, ProbeLoop>();
  readonly #checks = new Set<AbortController>();

  constructor(context: PodContext, slot: ContainerSlot, containerId: string, onUnhealthy: OnUnhealthy) {
    this.#context = context;
    this.#slot = slot;
    this.#containerId = containerId;
    this.#onUnhealthy = onUnhealthy;
    const { startupProbe } = slot.spec;
    if (slot.started || !startupProbe) this.#started();
    else this.#run('startup', startupProbe, undefined);
  }

  askAgain(): void {
    for (const loop of this.#loops.values()) loop.askAgain();
  }

  /** For a container that is being stopped anyway. */
  keepOnlyReadiness(): void {
    for (const [kind, loop] of this.#loops) if (kind !== 'readiness') loop.stop();
  }

  stop(): void {
    for (const loop of this.#loops.values()) loop.stop();
    for (const check of this.#checks) check.abort();
  }

  #started(): void {
    const slot = this.#slot;
    const { livenessProbe, readinessProbe = this.#context.driver.simulation && impliedProbe } = slot.spec;
    slot.started = true;
    slot.ready ||= !readinessProbe;
    if (readinessProbe) this.#run('readiness', readinessProbe, slot.ready);
    if (livenessProbe) this.#run('liveness', livenessProbe, true);
  }

  #run(kind: ProbeKind, probe: Frozen<Probe>, passing: boolean | undefined): void {
    const [context, slot] = [this.#context, this.#slot];
    const loop = new ProbeLoop({
      kind,
      probe,
      passing,
      ageMs: Math.max(0, context.clock.now() - (slot.current?.startedAt ?? Infinity)),
      clock: context.driver.simulation && context.clock,
      ask: () => this.#ask(kind, probe),
      onFailure: ({ failure, error }) => {
        const outcome = error === undefined ? `failed: ${failure}` : `errored and resulted in unknown state: ${error}`;
        recordEvent(context, slot, 'warning', 'Unhealthy', `${titles[kind]} probe ${outcome}`);
      },
      onVerdict: (passes) => {
        if (kind === 'readiness') slot.ready = passes;
        else {
          loop.stop();
          if (passes) this.#started();
          else this.#onUnhealthy(kind, probe.terminationGracePeriodSeconds);
        }
        context.changed();
      },
    });
    this.#loops.set(kind, loop);
  }

  async #ask(kind: ProbeKind, probe: Frozen<Probe>): Promise<Answer> {
    const { driver, pending } = this.#context;
    if (driver.simulation) {
      const { passes, changesAt = Infinity } = driver.simulation.probe(this.#containerId, kind);
      return { failure: passes ? undefined : 'simulated failure', holdsUntil: changesAt };
    }
    const seconds = probe.timeoutSeconds ?? 1;
    const lateness = probe.exec
      ? `command timed out: "${probe.exec.command?.join(' ')}" timed out after ${seconds}s`
      : 'context deadline exceeded';
    const check = new AbortController();
    const timer = setTimeout(() => check.abort(new Error(lateness)), seconds * 1000);
    this.#checks.add(check);
    const target = checkTarget(this.#context, this.#slot, this.#containerId, 'probe');
    const answer = await pending.track('probing a container', runCheck(probe, target, check.signal)).then(
      (failure) => ({ failure }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
    clearTimeout(timer);
    this.#checks.delete(check);
    return answer;
  }
}
