import { availableParallelism } from 'node:os';
import type { Agent } from '../agent/agent.js';
import type { AlgorithmBase } from '../agent/algorithm.js';
import { notPortable, portableRef } from '../agent/algorithm-source.js';
import { isPlainData, loadFunction, type ResolvedRef } from '../core/modules.js';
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

/** Going parallel is a choice on threads, and on a cluster it is not. */
function demanded(advice: string): string {
  return advice.replace('To go parallel, e', 'E');
}

export function unportableAlgorithm(algorithm: AlgorithmBase): string {
  return demanded(notPortable(algorithm));
}

/** The recipe for workers, or else what stands in the way and how to change that. */
async function recipeOf({ pop, env, evalEnv, collector }: Parts): Promise<Recipe | string> {
  const envAdvice = 'export its class from a module and give makeEnv that file, with plain data as options';
  if (!env.recipe) return `workers cannot rebuild the environment. To go parallel, ${envAdvice}`;
  if (!evalEnv.recipe) return `workers cannot rebuild evalEnv. To go parallel, ${envAdvice}`;
  const algorithm = await portableRef(pop[0].source);
  if (!algorithm) return notPortable(pop[0].algorithm);
  if (typeof collector === 'function' || !isPlainData(collector?.options)) {
    return 'workers cannot load collectRolloutsFn. To go parallel, export it from a module and pass { module }, with plain data as options';
  }
  const { network } = pop[0].source;
  if (network && !(network.ref && isPlainData(network.ref.options)))
    return 'workers cannot load the network. To go parallel, export it from a module and pass { module }, with plain data as options';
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
  recipe: () => Promise<object | string>,
  control: Control,
): Promise<Executor<J, R> | undefined> {
  const threads = Math.min(workers ?? availableParallelism(), members);
  if (threads === 0) return undefined;
  const found = await recipe();
  if (typeof found === 'string') {
    if (threads > 1 || workers !== undefined) warn(`training on the calling thread, since ${found}.`);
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
    if (typeof recipe === 'string') throw new TypeError(`${owner}: on a cluster, ${demanded(recipe)}`);
    const code = portable(owner, rootOf(owner, cluster), recipe);
    return openCluster({ cluster, members: pop.length, control, signal }, { code });
  }
  const module = new URL('./workshop.js', import.meta.url);
  const threads = await openThreads<Job, JobResult>(workers, pop.length, module, () => recipeOf(parts), control);
  if (threads) return threads;
  const envs = { env: env.duplicate ?? env, evalEnv: evalEnv.duplicate ?? evalEnv };
  return new InlineExecutor(new MemberRunner(() => openWorkshop(pop[0].source, collector, envs), control));
}
