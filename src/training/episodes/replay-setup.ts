import type { Agent } from '../../agent/agent.js';
import type { ReplayTask } from '../../agent/learning/replay-training.js';
import { type MemberState, replayStateOf } from '../../agent/member/state.js';
import { DEFAULT_N_STEP, type ReplayBuffer } from '../../buffers/replay.js';
import { actionsOf, rowShapeOf, type Store, updatePrioritySums, widthOf } from '../../buffers/store.js';
import { sha256 } from '../../core/platform.js';
import { assertInSpace } from '../../data/check.js';
import type { OfflineData } from '../../data/types.js';
import { maskSize } from '../../env/spaces.js';
import type { DataSource } from '../loop/contracts.js';
import type { RunState } from '../loop/run-state.js';
import type { Schedule } from '../loop/schedule.js';
import type { RunSpec } from '../spec/spec.js';
import { epsilonOf, nStepOf, offlineMemory, offPolicyMemory } from './replay-options.js';
import type { Sharing } from './sharing.js';

/** The data source of a run that learns from a shared replay buffer, or from a dataset in one. */
export interface ReplaySource extends DataSource<MemberState> {
  store: Store;
  config: object;
  /** Starts the members' schedules in a new run, or checks those of a resumed one. */
  prepare(run: RunState<MemberState>): void;
  /** What the jobs of the generation that starts at `step` need. */
  taskFor(run: RunState, step: number, budget: number): ReplayTask;
  /** Makes the run's store that of the user's buffer, and adds the dataset to it. */
  start(run: RunState): void;
  /** Tells the user's buffer what the run has added. */
  end(run: RunState): void;
}

function isChosen({ chosen }: MemberState, name: string): boolean {
  return chosen.hp.includes(name) || chosen.search.includes(name);
}

/** The buffer's store. Refuses one that does not suit the population, and hyperparameters that it leaves idle. */
function storeOf(owner: string, memory: ReplayBuffer, agent: Agent): Store {
  const idle = ['beta', 'priorEps'].find((name) => memory.alpha === undefined && isChosen(agent.state, name));
  if (idle) throw new TypeError(`${owner}: hp.${idle} applies only to prioritised replay, and the buffer is uniform`);
  const store = memory.storeFor(rowShapeOf(agent));
  assertInSpace(`${owner}: the actions in memory`, actionsOf(store), agent.actionSpace, true);
  if (store.illegal && store.maskSize !== maskSize(agent.actionSpace)) {
    throw new RangeError(
      `${owner}: memory holds action masks of ${store.maskSize} entries, which do not fit ${agent.actionSpace}`,
    );
  }
  return store;
}

function assertFitsSchedule(
  { owner, learningDelay = 0, totalSteps }: RunSpec,
  store: Store,
  { maxSteps, evoSteps }: Schedule,
  rate: number,
): void {
  if (learningDelay >= rate * maxSteps)
    throw new RangeError(
      `${owner}: learningDelay, ${learningDelay}, leaves none of ${totalSteps ? `totalSteps, ${totalSteps}` : `maxSteps, ${maxSteps}`}, to learn in`,
    );
  const rows = Math.min(evoSteps, maxSteps, store.capacity);
  if (4 * rows * widthOf(store) >= 2 ** 31) {
    throw new RangeError(
      `${owner}: a member's ${rows} transitions of one generation take over 2 GB, too much to pass between threads. Lower evoSteps`,
    );
  }
}

/** The length of returns that the options or the buffer ask of a member. Throws if the user gave it another. */
function nStepFor(spec: RunSpec, state: MemberState): number | undefined {
  const { hp, search } = state;
  const asked = nStepOf(spec) ?? (spec.nStep === true && hp.nStep === 1 && !search.nStep ? DEFAULT_N_STEP : undefined);
  if (asked !== undefined && (search.nStep || (isChosen(state, 'nStep') && hp.nStep !== asked))) {
    const own = search.nStep ? 'searched' : hp.nStep;
    throw new TypeError(
      `${spec.owner}: the options or the buffer ask for ${asked}-step returns, but hp.nStep is ${own}`,
    );
  }
  return asked;
}

function fingerprintOf({ observations, actions, rewards, terminated }: OfflineData): string {
  const hash = sha256.get()();
  for (const column of [observations, actions, rewards, terminated]) {
    // One update of a hash takes at most 2 GB.
    for (let at = 0; at < column.length; at += 2 ** 24) hash.update(column.subarray(at, at + 2 ** 24));
  }
  return hash.digest('hex');
}

/** `endOf` gives the step at which the run is expected to end. */
export async function openReplay(
  spec: RunSpec,
  schedule: Schedule,
  sharing: Sharing | undefined,
  endOf: (run: RunState, step: number) => number,
): Promise<ReplaySource> {
  const { owner, resume, learningDelay = 0 } = spec;
  const [agent] = spec.pop as Agent[];
  const isOffline = agent.algorithm.kind === 'offline';
  let { memory, data } = isOffline ? await offlineMemory(spec, agent) : { memory: offPolicyMemory(spec, agent) };
  const rate = sharing?.groupSize ?? 1;
  const store = storeOf(owner, memory, agent);
  if (!isOffline) assertFitsSchedule(spec, store, schedule, rate);
  const dataset = data && fingerprintOf(data);
  const epsilon = isOffline ? undefined : epsilonOf(spec, agent);
  const settings = { learningDelay, epsEnd: epsilon?.end ?? 0, epsDecay: epsilon?.decay ?? 1 };
  const taskFor: ReplaySource['taskFor'] = (run, stepsBefore, budget) => {
    updatePrioritySums(run.replay as Store);
    const maxSteps = spec.totalSteps ? Math.max(stepsBefore + budget, endOf(run, stepsBefore)) : schedule.maxSteps;
    return { ...settings, store: run.replay as Store, stepsBefore, maxSteps, rate };
  };
  return {
    taskFor,
    // A checkpoint is refused unless it has this run's dataset.
    store: resume === undefined ? store : { ...store, dataset },
    config: { capacity: store.capacity, alpha: store.alpha, ...settings },
    prepare({ population }) {
      const [nStep, saved] = [nStepFor(spec, population[0]), population[0].hp.nStep];
      if (resume !== undefined && nStep !== undefined && nStep !== saved)
        throw new TypeError(`${owner}: nStep is ${nStep}, but the run to resume has nStep ${saved}`);
      for (const state of resume === undefined ? population : []) {
        const asked = nStepFor(spec, state);
        if (asked !== undefined) state.hp.nStep = asked;
        Object.assign(replayStateOf(state), { annealed: 0 }, epsilon && { epsilon: epsilon.start });
      }
    },
    start(run) {
      const shared = run.replay as Store;
      memory.setStore(shared);
      shared.dataset ??= dataset;
      if (data && resume === undefined) memory.add(data);
      // The buffer has its own copy of the dataset, so this one need not outlive the start.
      data = undefined;
    },
    train(jobs, run, members, stepsBefore, budget) {
      // The jobs of a generation share this object, by which a cluster knows to publish the buffer once.
      const replay = taskFor(run, stepsBefore, budget);
      const task = {
        budget,
        device: spec.device,
        replay,
        numEnvs: sharing?.numEnvs,
        adaptive: spec.totalSteps !== undefined,
      };
      return jobs.trainEach(members, stepsBefore, task);
    },
    end: (run) => memory.setStore(run.replay as Store),
  };
}
