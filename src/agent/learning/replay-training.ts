import { type Experience, Sampler } from '../../buffers/sampler.js';
import { append, createStore, repairClonedStore, type Store } from '../../buffers/store.js';
import { warnOnce } from '../../core/warn.js';
import { maskSize } from '../../env/spaces.js';
import type { VectorEnv } from '../../env/vector-env.js';
import type { Agent } from '../agent.js';
import { TransitionCollector } from '../collecting/transitions.js';
import { assertFiniteWeights, replayStateOf } from '../member/state.js';
import { ReplayUpdater } from './replay-update.js';
import type { Means } from './updates.js';

/** What a job needs to learn from replay. The store is shared, and stays as it is until every member has finished. */
export interface ReplayTask {
  learningDelay: number;
  epsEnd: number;
  epsDecay: number;
  store: Store;
  /** The member's steps at which this job starts, and at which the run ends. */
  stepsBefore: number;
  maxSteps: number;
  /** How many of the population's steps each of the member's own counts for, in its updates, its ε and its delay. */
  rate: number;
}

/** How many updates' outputs may wait on a device before they are read. */
const MAX_BACKLOG = 256;

/** One member's view of the buffer for one generation: the shared transitions, and room for `rows` of its own. */
export function memberReplay({ learner }: Agent, task: ReplayTask, rows: number, means: Means) {
  const { stepsBefore, maxSteps } = task;
  const store = repairClonedStore(task.store);
  const own = createStore({ ...store, capacity: Math.min(rows, store.capacity) }, false);
  own.maxPriority = store.maxPriority;
  const sampler = new Sampler(own, store);
  const { batch, draw } = sampler.prepare(
    learner.numericHp('batchSize'),
    learner.numericHp('nStep') ?? 1,
    maskSize(learner.actionSpace),
  );
  const updater = new ReplayUpdater(learner, batch);
  const { device } = learner;
  const log = (): void => means.addAll(updater.metrics);

  // Prioritised replay's β rises from its current value to 1 at the run's end, so extending a run makes no jump.
  const schedule = replayStateOf(learner.state);
  const first = learner.numericHp('beta');
  const annealed = (steps: number): number =>
    schedule.annealed + (1 - schedule.annealed) * Math.min(1, steps / (maxSteps - stepsBefore));
  const beta = (steps: number): number => first + (1 - first) * annealed(steps);
  return {
    own,
    hasBatch: (): boolean => sampler.size >= Math.min(batch.size, store.capacity),
    /** Returns a promise if a device has to be read before the next update. */
    update(steps: number): Promise<void> | undefined {
      draw(learner.random, beta(steps));
      updater.update();
      device.onSync(log);
      return store.priorities || device.backlog > MAX_BACKLOG ? device.sync() : undefined;
    },
    async finish(steps: number): Promise<Experience> {
      await learner.sync();
      if (store.priorities) means.add('beta', beta(steps));
      schedule.annealed = annealed(steps);
      learner.state.steps += steps;
      assertFiniteWeights(learner.state);
      learner.diagnose(means.values);
      if (stepsBefore + steps >= maxSteps && schedule.updates === 0) {
        warnOnce(
          'the run ended before a member made any update: maxSteps is too small for its batchSize, learnStep or learningDelay',
        );
      }
      return sampler.experience();
    },
  };
}

/** Explores for `budget` steps, with an update after every `learnStep` of them. */
export async function trainOnReplay(
  agent: Agent,
  env: VectorEnv,
  budget: number,
  task: ReplayTask,
  means: Means,
): Promise<Experience> {
  const { learningDelay, epsEnd, epsDecay, stepsBefore, rate } = task;
  const { numEnvs } = env;
  const replay = memberReplay(agent, task, budget, means);
  const actor = agent.actorFor(numEnvs, false);
  const collector = new TransitionCollector(actor, env);
  const schedule = replayStateOf(agent.state);
  const learnStep = agent.learner.numericHp('learnStep');

  for (let steps = numEnvs; steps <= budget; steps += numEnvs) {
    const after = rate * (stepsBefore + steps);
    // An untrained policy would do much the same thing all through the delay, so it gives way to random actions.
    const isUntrained = schedule.updates === 0 && !agent.state.warmUp;
    const stepping = collector.step(after <= learningDelay && isUntrained ? 1 : undefined);
    if (stepping) await stepping;
    append(replay.own, collector.transitions, numEnvs);
    if (collector.ended > 0)
      schedule.epsilon = Math.max(epsEnd, schedule.epsilon * epsDecay ** (rate * collector.ended));
    if (!replay.hasBatch()) continue;
    const due = Math.floor(after / learnStep) - Math.floor(Math.max(after - rate * numEnvs, learningDelay) / learnStep);
    for (let update = 0; update < due; update++) {
      const reading = replay.update(steps);
      if (reading) await reading;
    }
    const reading = due > 0 ? agent.learner.sync(actor.networks) : undefined;
    if (reading) await reading;
  }
  if (schedule.epsilon > 0) means.add('epsilon', schedule.epsilon);
  return replay.finish(budget);
}

/** Makes `budget` updates from the shared store. `advance` is told of each, and may ask for a pause. */
export async function trainOnDataset(
  agent: Agent,
  budget: number,
  task: ReplayTask,
  means: Means,
  advance: (steps: number) => Promise<void> | undefined,
): Promise<Experience> {
  const replay = memberReplay(agent, task, 0, means);
  for (let steps = 1; steps <= budget; steps++) {
    const reading = replay.update(steps);
    if (reading) await reading;
    const pause = advance(1);
    if (pause) await pause;
  }
  return replay.finish(budget);
}
