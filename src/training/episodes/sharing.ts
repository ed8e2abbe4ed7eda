// Which members share their experience, and how an on-policy group's generation is spread over the workers.
import type { Agent } from '../../agent/agent.js';
import { updatesIn } from '../../agent/learning/rollout-training.js';
import type { MemberState } from '../../agent/member/state.js';
import { argMax } from '../../core/statistics.js';
import { warn } from '../../core/warn.js';
import type { Device } from '../../engine/index.js';
import type { VectorEnv } from '../../env/vector-env.js';
import { recombine } from '../../evolution/recombination.js';
import { Barrier } from '../../executors/barrier.js';
import { connect } from '../../executors/calls.js';
import type { Link } from '../../executors/executor.js';
import { ATTEMPTS, type Dispatcher } from '../jobs/dispatcher.js';
import type { DataSource } from '../loop/contracts.js';
import type { RunState } from '../loop/run-state.js';
import type { RunSpec } from '../spec/spec.js';
import type { StepBudget } from './budget.js';
import type { GroupApi, GroupTask, MemberResult, RoundParts } from './group-job.js';
import type { EpisodeJob } from './worker-context.js';

/** A member learns from the steps of at most this many, so that the cost grows with the members and not their square. */
export const MAX_GROUP = 8;
/** An error is known by this message, since its name does not cross threads. */
const PEER_ENDED = 'another job of its group ended';

/** How the members of a run share. */
export interface Sharing {
  /** The size of the smallest group. Others have one member more. */
  groupSize: number;
  /** The copies of the environment that each member steps. A group's add up to about those of one agent. */
  numEnvs: number;
}

/** Undefined if the members do not share. Where they were asked to and can't, it says why. */
export function sharingOf({ pop, share, totalSteps }: RunSpec, env: VectorEnv): Sharing | undefined {
  const { name, kind, definition } = (pop[0] as Agent).algorithm;
  if (!(share ?? totalSteps !== undefined) || pop.length === 1) return undefined;
  const groupSize = Math.floor(pop.length / Math.ceil(pop.length / MAX_GROUP));
  const numEnvs = env.duplicate ? Math.ceil(env.numEnvs / groupSize) : env.numEnvs;
  if (kind !== 'on-policy' || (definition.logProb && env.duplicate)) return { groupSize, numEnvs };
  const reason = definition.logProb
    ? 'each needs a copy of the environment. Give makeEnv its class or module'
    : `${name} has no logProb() with which to correct for who acted`;
  warn(`the members do not share their experience, since ${reason}`);
  return undefined;
}

/** Splits members among jobs so that their updates take about the same time. This has no bearing on the results. */
function balance(members: GroupTask['members'], jobs: number): GroupTask['members'][] {
  const costOf = ({ state: { hp } }: GroupTask['members'][number]): number =>
    1 + Number(hp.updateEpochs) * (1 + 32 / Number(hp.batchSize));
  const parts = Array.from({ length: jobs }, (): GroupTask['members'] => []);
  const loads = parts.map(() => 0);
  for (const member of members.toSorted((a, b) => costOf(b) - costOf(a))) {
    const lightest = argMax(loads.map((load) => -load));
    parts[lightest].push(member);
    loads[lightest] += costOf(member);
  }
  return parts;
}

/** Links that pass each round's rollouts among jobs. Once one job ends, the others' exchanges fail. */
function linksFor(jobs: number): Link[] {
  const barrier = new Barrier<RoundParts, RoundParts[]>(jobs, (parts) => parts);
  return Array.from({ length: jobs }, (_, job) => (port) => {
    const exchange = async (own: RoundParts) =>
      (await barrier.submit(job, own)).filter((_, other) => other !== job).flat();
    connect(port, { exchange } satisfies GroupApi);
    port.addEventListener('close', () => barrier.fail(new Error(PEER_ENDED)));
  });
}

/** Gives each member the mean weights of its relatives, so that the run returns an agent without one member's noise. */
function averaged(results: MemberResult[]): MemberResult[] {
  const states = results.flatMap(({ outcome, state }) => (outcome === 'done' ? (state as MemberState) : []));
  return results.map((result) => {
    const state = result.state as MemberState;
    return result.outcome === 'done'
      ? { ...result, state: { ...state, networks: recombine(state, states, false) } }
      : result;
  });
}

/**
 * The data source of on-policy members that share. A job lasts for the whole generation and exchanges rollouts in each
 * round, since most environments can't be put away and restored between two rounds.
 */
export class SharedRollouts implements DataSource<MemberState> {
  /** Without `canLink`, as on a cluster, jobs can't talk to each other, and each trains a whole group. */
  constructor(
    private readonly sharing: Sharing,
    private readonly device: Device,
    private readonly canLink: boolean,
    private readonly stepBudget: StepBudget | undefined,
  ) {}

  async train(
    jobs: Dispatcher,
    run: RunState,
    states: MemberState[],
    step: number,
    budget: number,
  ): Promise<MemberResult[]> {
    const groups = Math.ceil(states.length / MAX_GROUP);
    // The jobs of a group wait for each other, so there must be a worker for every one.
    const jobsPerGroup = this.canLink ? Math.max(1, Math.floor(jobs.workers / groups)) : 1;
    const results: MemberResult[] = [];
    const trainGroup = async (_: unknown, group: number): Promise<void> => {
      const slots = [...states.keys()].filter((slot) => slot % groups === group);
      const members = slots.map((slot, place) => ({ slot, place, state: states[slot] }));
      const parts = balance(members, Math.min(jobsPerGroup, members.length));
      const task = { groupSize: members.length, rounds: this.roundsOf(members, budget) };
      const trained = await this.runTogether(
        jobs,
        parts.map((part) => ({ ...task, members: part })),
        step,
        budget,
      );
      for (const [i, { slot }] of parts.flat().entries()) results[slot] = trained[i];
    };
    await Promise.all(Array.from({ length: groups }, trainGroup));
    return this.stepBudget?.isLast(run, step + budget) ? averaged(results) : results;
  }

  /** Rounds of equal length, as many as the member with the shortest rollouts has updates. */
  private roundsOf(members: GroupTask['members'], budget: number): number[] {
    const { numEnvs } = this.sharing;
    const learnStep = Math.min(...members.map(({ state }) => Number(state.hp.learnStep)));
    const length = budget / numEnvs;
    const count = Math.min(length, updatesIn(budget * members.length, learnStep));
    const endOf = (round: number): number => Math.round((round * length) / count) * numEnvs;
    return Array.from({ length: count }, (_, round) => endOf(round + 1) - endOf(round));
  }

  /** A job whose worker or environment died can't catch up with the rest of its group, so they all start again. */
  private async runTogether(
    jobs: Dispatcher,
    tasks: GroupTask[],
    step: number,
    budget: number,
    attempt = 1,
  ): Promise<MemberResult[]> {
    const links = tasks.length > 1 ? linksFor(tasks.length) : [];
    const running = tasks.map((group, i) => {
      const [{ slot, state }] = group.members;
      const job: EpisodeJob = {
        phase: 'training',
        slot,
        state,
        budget,
        device: this.device,
        numEnvs: this.sharing.numEnvs,
        adaptive: true,
        group,
      };
      return jobs.run<{ members: MemberResult[] }>(job, step, links[i]);
    });
    const errors = (await Promise.allSettled(running)).flatMap((each) =>
      each.status === 'rejected' ? [each.reason] : [],
    );
    const original = errors.find(({ cause }) => cause?.message !== PEER_ENDED);
    if (errors.length > 0 && !original && attempt < ATTEMPTS)
      return this.runTogether(jobs, tasks, step, budget, attempt + 1);
    if (errors.length > 0) throw original ?? errors[0];
    return (await Promise.all(running)).flatMap((result) => ('members' in result ? result.members : []));
  }
}
