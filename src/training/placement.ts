import { availableParallelism } from 'node:os';
import type { Agent } from '../agent/agent.js';
import { portableRef } from '../agent/algorithm-source.js';
import { isPlainData, type ResolvedRef } from '../core/modules.js';
import { warn } from '../core/warn.js';
import type { VectorEnv } from '../env/vector-env.js';
import type { Executor } from '../executors/executor.js';
import { InlineExecutor } from '../executors/inline.js';
import type { Control } from './control.js';
import { type Job, type JobResult, MemberRunner, type Workshop } from './job.js';
import { loadFunction, openWorkshop, type Recipe } from './workshop.js';

/** The code of a run, as the user gave it. */
export interface Parts {
  pop: readonly Agent[];
  env: VectorEnv;
  evalEnv: VectorEnv;
  collector: Workshop['collector'] | ResolvedRef;
}

/** The recipe for worker threads, or else what stands in the way and how to change that. */
async function recipeOf({ pop, env, evalEnv, collector }: Parts): Promise<Recipe | string> {
  const envAdvice = 'export its class from a module and give makeEnv that file, with plain data as options';
  if (!env.recipe) return `workers cannot rebuild the environment. To go parallel, ${envAdvice}`;
  if (!evalEnv.recipe) return `workers cannot rebuild evalEnv. To go parallel, ${envAdvice}`;
  const algorithm = await portableRef(pop[0].source);
  if (!algorithm) {
    return `workers cannot load the algorithm ${pop[0].algorithm.name}. To go parallel, export it from a module other than the running script, with "module: import.meta.url" in its definition`;
  }
  if (typeof collector === 'function' || !isPlainData(collector?.options)) {
    return 'workers cannot load collectRolloutsFn. To go parallel, export it from a module and pass { module }, with plain data as options';
  }
  return { algorithm, env: env.recipe, evalEnv: evalEnv.recipe, collector };
}

/** Worker threads where all the code can be rebuilt there, and otherwise the calling thread, with a line saying why. */
export async function openExecutor(
  parts: Parts,
  workers: number | undefined,
  control: Control,
): Promise<Executor<Job, JobResult>> {
  const { pop, env, evalEnv } = parts;
  // Loaded here even for workers, so that a wrong module is reported before they start.
  const collector =
    typeof parts.collector === 'object' ? await loadFunction<Workshop['collector']>(parts.collector) : parts.collector;
  const threads = Math.min(workers ?? availableParallelism(), pop.length);
  if (threads > 0) {
    const recipe = await recipeOf(parts);
    if (typeof recipe !== 'string') {
      const { ThreadExecutor } = await import('../executors/threads.js');
      return new ThreadExecutor(threads, new URL('./workshop.js', import.meta.url), {
        recipe,
        control: control.buffer,
      });
    }
    if (threads > 1 || workers !== undefined) warn(`training on the calling thread, since ${recipe}.`);
  }
  const envs = { env: env.duplicate ?? env, evalEnv: evalEnv.duplicate ?? evalEnv };
  return new InlineExecutor(new MemberRunner(() => openWorkshop(pop[0].source, collector, envs), control));
}
