import { readdirSync } from 'node:fs';
import { createPopulation, DQN, makeEnv, PPO, ReplayBuffer, TournamentSelection } from 'finch-rl';
import { describe, expect, it, onTestFinished } from 'vitest';
import { InlineExecutor } from '#src/executors/inline.js';
import { ThreadExecutor } from '#src/node/run/threads.js';
import { EpisodeContext, frozenPolicy } from '#src/training/episodes/worker-context.js';
import { Control } from '#src/training/jobs/control.js';
import { Dispatcher } from '#src/training/jobs/dispatcher.js';
import { MemberRunner } from '#src/training/jobs/runner.js';
import { runLoop } from '#src/training/loop/loop.js';
import { checkRun } from '#src/training/run.js';
import { parseSpec } from '#src/training/spec/spec.js';
import { strategiesOf } from '#src/training/spec/strategies.js';
import Signs from '../modules/envs.js';
import { captureWarnings, moduleUrl, SMALL, scratch } from '../support/helpers.js';

const env = await makeEnv(moduleUrl('envs.js'), { numEnvs: 2 });
const populationOf = (size) => createPopulation(PPO, { env, size, seed: 1, ...SMALL });

/** Runs the loop on jobs that only say what they were given. A member's fitness is `fitnessOf(id, generation)`. */
async function trace({ schedule, fitnessOf = (id) => id, rescoresElite, diverges, tournament }) {
  const pop = populationOf(3);
  const events = [];
  const context = {
    async train({ state, budget }) {
      events.push({ train: state.id, budget });
      if (diverges?.(state)) throw Object.assign(new Error('its loss is NaN'), { name: 'DivergenceError' });
      const steps = state.steps + budget;
      return {
        state: { ...state, steps },
        metrics: { steps, accuracy: 0 },
        experience: `${state.id}@${steps}`,
        carried: 1,
      };
    },
  };
  const scorer = {
    rescoresElite,
    async score(_jobs, { history }, entrants) {
      events.push({ score: entrants.map(({ state, carried }) => [state.id, state.steps, carried]) });
      return entrants.map(({ state }) => ({
        outcome: 'done',
        state,
        metrics: { accuracy: 1 },
        fitness: fitnessOf(state.id, history.length + 1, state),
      }));
    },
  };
  const control = Control.create(3);
  const jobs = new Dispatcher(new InlineExecutor(new MemberRunner(async () => context, control)), control);
  const history = [];
  const nothing = async () => {};
  const outputs = { start: nothing, progress: nothing, finish: nothing, end: nothing };
  outputs.generation = async (run) => void history.push(run.history.at(-1));
  const first = { seed: 1, population: pop.map(({ state }) => state), nextId: 3, history: [] };
  const source = { train: (_jobs, _run, members, step, budget) => jobs.trainEach(members, step, { budget }) };
  const phases = { template: pop[0], schedule, source, scorer, jobs };
  const result = await runLoop(first, { ...phases, strategies: strategiesOf({ pop, tournament }), spec: {}, outputs });
  return { events, history, result };
}

describe('a generation', () => {
  it('trains every member, and then scores everyone at once', async () => {
    const { events, history } = await trace({ schedule: { maxSteps: 10, evoSteps: 10 } });
    expect(events).toEqual([
      ...[0, 1, 2].map((train) => ({ train, budget: 10 })),
      { score: [0, 1, 2].map((id) => [id, 10, 1]) },
    ]);
    expect(history[0].members[0].metrics).toEqual({ steps: 10, accuracy: 1 });
  });

  it('leaves a member that diverged out of scoring', async () => {
    captureWarnings();
    const { events, result } = await trace({
      schedule: { maxSteps: 12, evoSteps: 12 },
      diverges: ({ id }) => id === 1,
    });
    expect(events.at(-1).score.map(([id]) => id)).toEqual([0, 2]);
    expect(result.fitnesses).toEqual([[0, -Infinity, 2]]);
  });

  it('scores the elite as one more entrant when its fitness is out of date', async () => {
    // The task changes after the first generation, and the first elite is poor at the new one.
    const fitnessOf = (id, generation, { steps }) => (generation === 1 ? 10 + id : steps === 5 ? 0 : 5 - id);
    const schedule = { maxSteps: 10, evoSteps: 5 };
    const stale = await trace({ schedule, fitnessOf });
    const fresh = await trace({ schedule, fitnessOf, rescoresElite: true });
    expect([stale.result.elite.id, stale.result.eliteFitness]).toEqual([2, 12]);
    expect(fresh.events.at(-1).score).toEqual([
      [0, 10, 1],
      [1, 10, 1],
      [2, 10, 1],
      [2, 5, undefined],
    ]);
    expect([fresh.result.elite.id, fresh.result.eliteFitness]).toEqual([0, 5]);
  });

  it('never gives a new member the id of an earlier one', async () => {
    const builtIn = new TournamentSelection();
    const seen = [];
    // Bringing the first members back leaves no sign, in the population, of the ids that have been used since.
    const select = (population, fitnesses, context) => {
      seen.push(population);
      return context.history.length === 3 ? seen[0] : builtIn.select(population, fitnesses, context);
    };
    const { history } = await trace({ schedule: { maxSteps: 6, evoSteps: 1 }, tournament: { select } });
    const births = history.flatMap(({ members }, at) =>
      members.filter(({ id }) => id > 2 && !history[at - 1].members.some((before) => before.id === id)),
    );
    expect(births).toHaveLength(8);
    expect(new Set(births.map(({ id }) => id)).size).toBe(8);
  });
});

describe('a job', () => {
  const [agent] = populationOf(1);
  const evaluation = { seeds: [1, 2], withInfo: false };
  const job = { phase: 'evaluation', slot: 0, state: frozenPolicy(agent.state), budget: 0, device: 'cpu', evaluation };
  const control = Control.create(1);
  const inline = (env) => {
    const open = (options) => EpisodeContext.open({ source: agent.source, env, evalEnv: env }, control, options);
    return new InlineExecutor(new MemberRunner(open, control));
  };
  const threads = () => {
    const algorithm = { module: PPO.definition.module, exportName: 'PPO' };
    return new ThreadExecutor(1, { recipe: { code: [{ algorithm, env: env.recipe }] }, control: control.buffer });
  };

  it.each([
    ['the calling thread', () => inline(env)],
    ['a worker', threads],
  ])("plays with the environment's options that it carries, on %s", async (_, open) => {
    const executor = open();
    onTestFinished(() => executor.close());
    const lengths = [];
    for (const envOptions of [undefined, { length: 3 }, { length: 7 }, undefined])
      lengths.push((await executor.run({ ...job, envOptions })).episodes[0].length);
    expect(lengths).toEqual([10, 3, 7, 10]);
  });

  it('is refused once the run has stopped, so that none reaches an executor that is closing', async () => {
    const given = [];
    const jobs = new Dispatcher({ run: async (each) => given.push(each) }, Control.create(1));
    jobs.stop();
    await expect(jobs.run(job, 0)).rejects.toThrow('the run was stopped');
    expect(given).toEqual([]);
  });
});

it('checking a spec takes no step, calls no logger, and changes neither the files nor the buffer', async () => {
  const [live, runDir, memory, calls] = [new Signs(), scratch(), new ReplayBuffer({ capacity: 10 }), []];
  live.reset = live.step = () => calls.push('env');
  const logger = { start: () => calls.push('start'), generation() {} };
  const pop = createPopulation(DQN, { env: live, size: 1, seed: 1 });
  const specWith = (options) =>
    parseSpec('check', DQN, { env: live, pop, runDir, memory, loggers: [logger], ...options });
  await checkRun(specWith({}));
  await expect(checkRun(specWith({ maxSteps: 5, learningDelay: 5 }))).rejects.toThrow('leaves none of maxSteps');
  expect([calls, readdirSync(runDir), memory.size]).toEqual([[], [], 0]);
});
