import type { AlgorithmSource } from '../agent/agent.js';
import type { Algorithm } from '../agent/algorithm/definition.js';
import { loadAlgorithm } from '../agent/algorithm/source.js';
import { loadNetwork } from '../agent/member/network-source.js';
import { loadFunction, type ResolvedRef } from '../core/modules.js';
import { allInOrder } from '../core/promise.js';
import { messageOf } from '../core/text.js';
import { envFromRecipe } from '../env/build-env.js';
import type { EnvRecipe, VectorEnv } from '../env/vector-env.js';
import type { JobRunner } from '../executors/executor.js';
import { Control } from './control.js';
import { sendableFailure } from './dispatch.js';
import { type Job, type JobResult, MemberRunner, type Workshop } from './job.js';

/** Names all the code of a run by module, so that any thread can build a workshop. */
export interface Recipe {
  algorithm: ResolvedRef;
  network: ResolvedRef | undefined;
  env: EnvRecipe;
  evalEnv: EnvRecipe;
  collector: ResolvedRef | undefined;
}

type Opener = () => Promise<VectorEnv>;

/** A live environment is used as it is and stays open; any other is built by its opener, and closed with the workshop. */
export async function openWorkshop(
  source: AlgorithmSource,
  collector: Workshop['collector'],
  envs: { env: Opener | VectorEnv; evalEnv: Opener | VectorEnv },
): Promise<Workshop> {
  const owned: VectorEnv[] = [];
  const close = async (): Promise<void> => void (await allInOrder(owned.map((env) => env.close())));
  const open = async (env: Opener | VectorEnv): Promise<VectorEnv> => {
    if (typeof env !== 'function') return env;
    owned.push(await env());
    return owned[owned.length - 1];
  };
  try {
    const evalEnv = await open(envs.evalEnv);
    return {
      source,
      collector,
      env: source.algorithm.kind === 'offline' ? evalEnv : await open(envs.env),
      evalEnv,
      close,
    };
  } catch (error) {
    await close().catch(() => undefined);
    throw error;
  }
}

/** A result that can cross to another thread. Errors and `info` objects come from user code, and may hold anything. */
function sendable(result: JobResult): JobResult {
  if (result.outcome === 'failed') return sendableFailure(result);
  try {
    if (result.outcome === 'done') structuredClone(result.episodes);
    return result;
  } catch (cause) {
    const error = new TypeError(
      `fitness is given each episode's info, which must then be plain data: ${messageOf(cause)}`,
    );
    return { outcome: 'failed', error, steps: 0, doing: 'evaluation' };
  }
}

/** The entry point of a worker thread. */
export function openRunner({
  recipe,
  control,
}: {
  recipe: Recipe;
  control: SharedArrayBuffer;
}): JobRunner<Job, JobResult> {
  const open = async (): Promise<Workshop> =>
    openWorkshop(
      {
        algorithm: (await loadAlgorithm(recipe.algorithm)) as Algorithm,
        ref: recipe.algorithm,
        network: recipe.network && (await loadNetwork('network', recipe.network)),
      },
      recipe.collector && (await loadFunction<Workshop['collector']>(recipe.collector)),
      { env: () => envFromRecipe(recipe.env), evalEnv: () => envFromRecipe(recipe.evalEnv) },
    );
  const runner = new MemberRunner(open, new Control(control));
  return { run: async (job) => sendable(await runner.run(job)), close: () => runner.close() };
}
