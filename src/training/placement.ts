import { availableParallelism } from 'node:os';
import type { Agent } from '../agent/agent.js';
import { algorithmNotPortable, portableRef } from '../agent/algorithm/source.js';
import { isPlainData, loadFunction, type ResolvedRef } from '../core/modules.js';
import { NotPortable } from '../core/not-portable.js';
import { warn } from '../core/warn.js';
import type { VectorEnv } from '../env/vector-env.js';
import type { Executor } from '../executors/executor.js';
import { InlineExecutor } from '../executors/inline.js';
import { openCluster, portable, rootOf } from './cluster/coordinator.js';
import type { Control } from './control.js';
import { type Job, type JobResult, MemberRunner, type Workshop } from './job.js';
import type { RunSettings } from './options.js';
import { openWorkshop, type Recipe } from './workshop.js';

/** The code of a run, as the user gave it. */
export interface Parts {
  pop: readonly Agent[];
  env: VectorEnv;
  evalEnv: VectorEnv;
  collector: Workshop['collector'] | ResolvedRef;
}

/** The recipe for workers, or else what stands in the way and how to change that. */
async function recipeOf({ pop, env, evalEnv, collector }: Parts): Promise<Recipe | NotPortable> {
  const envClass = 'its class from a module and give makeEnv that file, with plain data as options';
  const asModule = 'it from a module and pass { module }, with plain data as options';
  if (!env.recipe) return new NotPortable('rebuild the environment', envClass);
  if (!evalEnv.recipe) return new NotPortable('rebuild evalEnv', envClass);
  const algorithm = await portableRef(pop[0].source);
  if (!algorithm) return algorithmNotPortable(pop[0].algorithm);
  if (typeof collector === 'function' || !isPlainData(collector?.options))
    return new NotPortable('load collectRolloutsFn', asModule);
  const { network } = pop[0].source;
  if (network && !(network.ref && isPlainData(network.ref.options)))
    return new NotPortable('load the network', asModule);
  return { algorithm, network: network?.ref, env: env.recipe, evalEnv: evalEnv.recipe, collector };
}

/**
 * Worker threads that run the `openRunner` of a module on a recipe. Undefined where jobs are to run on the calling
 * thread: because the user said so, or because `recipe` gives what stands in the way, which is then printed.
 */
export async function openThreads<J, R>(
  workers: number | undefined,
  members: number,
  module: URL,
  recipe: () => Promise<object | NotPortable>,
  control: Control,
): Promise<Executor<J, R> | undefined> {
  const threads = Math.min(workers ?? availableParallelism(), members);
  if (threads === 0) return undefined;
  const found = await recipe();
  if (found instanceof NotPortable) {
    if (threads > 1 || workers !== undefined) warn(`training on the calling thread, since ${found.advice}.`);
    return undefined;
  }
  const { ThreadExecutor } = await import('../executors/threads.js');
  return new ThreadExecutor(threads, module, { recipe: found, control: control.buffer });
}

export async function openExecutor(
  owner: string,
  parts: Parts,
  { workers, cluster, signal }: Pick<RunSettings, 'workers' | 'cluster' | 'signal'>,
  control: Control,
): Promise<Executor<Job, JobResult>> {
  const { pop, env, evalEnv } = parts;
  // Loaded here even for workers, so that a wrong module is reported before they start.
  const collector =
    typeof parts.collector === 'object' ? await loadFunction<Workshop['collector']>(parts.collector) : parts.collector;
  if (cluster) {
    const recipe = await recipeOf(parts);
    if (recipe instanceof NotPortable) throw recipe.refusal(owner);
    const code = portable(owner, rootOf(owner, cluster), recipe);
    return openCluster({ cluster, members: pop.length, control, signal }, { code });
  }
  const module = new URL('./workshop.js', import.meta.url);
  const threads = await openThreads<Job, JobResult>(workers, pop.length, module, () => recipeOf(parts), control);
  if (threads) return threads;
  const envs = { env: env.duplicate ?? env, evalEnv: evalEnv.duplicate ?? evalEnv };
  return new InlineExecutor(new MemberRunner(() => openWorkshop(pop[0].source, collector, envs), control));
}
