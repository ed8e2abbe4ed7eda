import { workerData } from 'node:worker_threads';
import type { Agent } from '../agent/agent.js';
import { withDefaults } from '../agent/population.js';
import { resolveRef } from '../core/modules.js';
import { isRecord } from '../core/options.js';
import { usingEnv } from '../env/build-env.js';
import { assertSameSpaces } from '../env/space-data.js';
import { nextId } from '../evolution/strategy.js';
import { readCheckpoint } from './checkpoint.js';
import { Control } from './control.js';
import { mean } from './evaluate.js';
import { runLoop } from './loop.js';
import { assertAlike, distinguish, strategiesOf } from './next-population.js';
import type { FitnessFunction, Settings } from './options.js';
import { Outputs } from './outputs.js';
import { openExecutor, type Parts } from './placement.js';
import type { RunState, TrainingResult } from './run-state.js';
import { loadFunction } from './workshop.js';

/** Unless `evalLoop` says otherwise, a fitness rests on at least this many episodes. */
const MIN_EPISODES = 8;

async function firstState(owner: string, { pop, resume, seed, initHp }: Settings): Promise<RunState> {
  const members: readonly Agent[] = initHp ? pop.map((agent) => withDefaults(owner, agent, initHp)) : pop;
  if (resume !== undefined) {
    const run = await readCheckpoint(resume, pop);
    if (seed !== undefined && seed !== run.seed)
      throw new TypeError(`${owner}: seed is ${seed}, but the run to resume has seed ${run.seed}`);
    return run;
  }
  // Episodes left open by an earlier run may be those of an environment with other options.
  const population = distinguish(members).map(({ state }) => structuredClone({ ...state, episodes: undefined }));
  return { seed: seed ?? population[0].seed, population, elite: undefined, nextId: nextId(population), history: [] };
}

async function fitnessOf(owner: string, { fitness }: Settings): Promise<FitnessFunction> {
  if (fitness === undefined) return (episodes) => mean(episodes.map((episode) => episode.return));
  return typeof fitness === 'function' ? fitness : loadFunction(resolveRef(`${owner}: fitness`, fitness));
}

async function trainParts(owner: string, settings: Settings, parts: Parts): Promise<TrainingResult> {
  const { pop, env, evalEnv } = parts;
  const { maxSteps, evoSteps, target, evalSteps, envName = env.name, algo = pop[0].algorithm.name } = settings;
  assertAlike(`${owner}: pop`, pop, pop[0]);
  assertSameSpaces('the population', pop[0], `env (${env.name})`, env);
  assertSameSpaces('the population', pop[0], `evalEnv (${evalEnv.name})`, evalEnv);
  const run = await firstState(owner, settings);
  const outputs = await Outputs.open(owner, settings, `${envName}-${algo}`);
  const strategies = strategiesOf(settings);
  const fitness = await fitnessOf(owner, settings);
  const episodes = (settings.evalLoop ?? Math.ceil(MIN_EPISODES / evalEnv.numEnvs)) * evalEnv.numEnvs;

  const control = Control.create(pop.length);
  const executor = await openExecutor(parts, settings.workers, control);
  try {
    const describe = (strategy: object | undefined): unknown =>
      strategy && (Reflect.get(strategy, 'options') ?? 'custom');
    const config = {
      ...{ algo, envName, numEnvs: env.numEnvs, size: pop.length, seed: run.seed, workers: executor.workers },
      ...{
        maxSteps,
        evoSteps,
        target,
        evalEpisodes: episodes,
        evalSteps,
        initHp: settings.initHp,
        mutP: settings.mutP,
      },
      ...{ hp: { ...run.population[0].hp }, search: pop[0].search, net: structuredClone(run.population[0].net) },
      ...{ tournament: describe(strategies?.tournament), mutation: describe(strategies?.mutation) },
    };
    const scoring = {
      episodes,
      evalEnvs: evalEnv.numEnvs,
      evalSteps,
      fitness,
      withInfo: settings.fitness !== undefined,
    };
    const plan = {
      source: pop[0].source,
      executor,
      strategies,
      maxSteps,
      evoSteps,
      stride: env.numEnvs,
      target,
      ...scoring,
    };
    return await runLoop(run, {
      plan,
      control,
      outputs,
      config,
      signal: settings.signal,
      onGeneration: settings.onGeneration,
    });
  } finally {
    await executor.close();
  }
}

/** What the training functions share: check everything, open the outputs and an executor, and run the loop. */
export async function train(owner: string, settings: Settings, collector: Parts['collector']): Promise<TrainingResult> {
  if (isRecord(workerData) && 'finchRunner' in workerData) {
    throw new Error(
      `${owner} was called inside a worker, by a module that it loaded. A module that defines an environment or an algorithm must not start training when imported`,
    );
  }
  return usingEnv(owner, settings.env, (env) =>
    usingEnv(`${owner}: evalEnv`, settings.evalEnv ?? env, (evalEnv) =>
      trainParts(owner, settings, { pop: settings.pop, env, evalEnv, collector }),
    ),
  );
}
