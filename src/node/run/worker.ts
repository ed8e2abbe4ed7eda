// The entry point of a worker thread, on the calling machine or on one of a cluster.
import { workerData } from 'node:worker_threads';
import type { Confinement } from '../../cluster/confinement.js';
import { messageOf } from '../../core/text.js';
import { redirectWarnings } from '../../core/warn.js';
import { type EpisodeCode, EpisodeContext } from '../../training/episodes/worker-context.js';
import { Control } from '../../training/jobs/control.js';
import type { Job, JobResult, WorkerContext, WorkerRecipe } from '../../training/jobs/job.js';
import { MemberRunner } from '../../training/jobs/runner.js';
import { LlmContext } from '../../training/llm/worker-context.js';

/** One `finch worker` process. */
export interface Machine extends Confinement {
  name: string;
  threads: number;
}

export interface WorkerSetup {
  recipe: WorkerRecipe;
  control: ArrayBufferLike;
  /** Only on a cluster, where the recipe's code is named from the machine's root. */
  machine?: Machine;
}

export interface Reply<Result> {
  result: Result;
  warnings: string[];
}

const setup: WorkerSetup = workerData.finchWorker;
const control = new Control(setup.control);
const warnings: string[] = [];
redirectWarnings((message) => warnings.push(message));

function openContext(recipe: WorkerRecipe, envOptions: unknown): Promise<WorkerContext> {
  if (recipe.model) return LlmContext.fromRecipe(recipe, control);
  return EpisodeContext.fromRecipe(recipe.code[0] as EpisodeCode, control, envOptions);
}

async function openOnMachine(machine: Machine, envOptions: unknown): Promise<WorkerContext> {
  const [{ confineThread }, { codeFromRefs }] = await Promise.all([
    import('../../cluster/confinement.js'),
    import('../../cluster/code.js'),
  ]);
  confineThread(machine);
  try {
    const code = (await codeFromRefs(setup.recipe.code, machine.root)) as object[];
    return await openContext({ ...setup.recipe, code }, envOptions);
  } catch (cause) {
    const { name = 'Error', stack } = cause instanceof Error ? cause : {};
    throw Object.assign(new Error(`on the worker ${machine.name}, ${messageOf(cause)}`), { name, stack });
  }
}

const runner = new MemberRunner(
  (envOptions) => (setup.machine ? openOnMachine(setup.machine, envOptions) : openContext(setup.recipe, envOptions)),
  control,
);

/** A result that can cross to another thread. Errors and `info` objects come from user code, and may hold anything. */
function sendable(result: JobResult): JobResult {
  try {
    if ('episodes' in result) structuredClone(result.episodes);
    return result.outcome === 'failed' ? structuredClone(result) : result;
  } catch (cause) {
    if (result.outcome === 'failed') {
      const error = Object.assign(new Error(messageOf(result.error)), { stack: (result.error as Error).stack });
      return { ...result, error };
    }
    const error = new TypeError(
      `fitness is given each episode's info, which must then be plain data: ${messageOf(cause)}`,
    );
    return { outcome: 'failed', error, steps: 0, phase: 'evaluation' };
  }
}

export default async function run({ job, port }: { job: Job; port?: MessagePort }): Promise<Reply<JobResult>> {
  return { result: sendable(await runner.run(job, port)), warnings: warnings.splice(0) };
}

export async function close(): Promise<Reply<void>> {
  return { result: await runner.close(), warnings: warnings.splice(0) };
}
