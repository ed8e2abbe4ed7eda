// A language-model run on a cluster, where the gyms run on the workers too, so that no token crosses the network.
import { algorithmNotPortable, portableRef } from '../../agent/algorithm/source.js';
import { isPlainData, type ResolvedRef } from '../../core/modules.js';
import { attempt, type Executor, type JobRunner } from '../../executors/executor.js';
import type { LlmAgent } from '../../llm/agent.js';
import type { Gym, GymRecipe, GymSettings } from '../../llm/gyms/gym.js';
import { gymFromRecipe } from '../../llm/gyms/recipe.js';
import { LanguageModel } from '../../llm/language-model.js';
import type { ModelData } from '../../llm/model/data.js';
import { Runtime } from '../../llm/runtime.js';
import { nameModel } from '../../node/llm/model-name.js';
import { type ClusterPlacement, openCluster, portable, rootOf } from '../cluster/coordinator.js';
import { Classroom } from './classroom.js';
import { type LlmJob, type LlmJobResult, openRunner } from './job.js';
import { Transcripts } from './trajectory-log.js';

interface RemoteRun {
  kin: LlmAgent;
  /** One for each slot. */
  gyms: readonly Gym[];
  course: Omit<GymSettings, 'model'>;
  /** Where the rollouts are logged. */
  transcripts: Transcripts | undefined;
}

interface Code {
  algorithm: ResolvedRef;
  gyms: GymRecipe['code'][];
}

interface Data {
  gyms: Omit<GymRecipe, 'code'>[];
  /** Which gym each slot has. */
  slots: number[];
  course: RemoteRun['course'];
  transcribe: boolean;
}

type RemoteResult = LlmJobResult & { transcript?: string[] };

/** Throws if some part of the run can't travel. Otherwise gives the means to connect. */
export async function planRemote(
  owner: string,
  placement: ClusterPlacement,
  { kin, gyms, course, transcripts }: RemoteRun,
): Promise<() => Promise<Executor<LlmJob, LlmJobResult>>> {
  const root = rootOf(owner, placement.cluster);
  const algorithm = await portableRef(kin.source);
  if (!algorithm) throw algorithmNotPortable(kin.algorithm).refusal(owner);
  const distinct = [...new Set(gyms)];
  const recipes = distinct.map((gym) => gym.recipe());
  const code = {
    ...(portable(owner, root, { algorithm }) as object),
    gyms: recipes.map((recipe) => portable(owner, root, recipe.code)),
  };
  const data: Data = {
    gyms: recipes.map(({ code: _, ...recipe }) => recipe),
    slots: gyms.map((gym) => distinct.indexOf(gym)),
    course,
    transcribe: transcripts !== undefined,
  };
  if (!isPlainData(data))
    throw new TypeError(`${owner}: on a cluster, rows and templates must be plain data, without functions or classes`);
  const model = await nameModel(owner, kin.model.runtime.model, root);
  return async () => transcribing(await openCluster(placement, { code, llm: { model, data } }), transcripts);
}

/** Takes the rollouts that come back with each result to the run's log. */
function transcribing(
  executor: Executor<LlmJob, RemoteResult>,
  transcripts: Transcripts | undefined,
): Executor<LlmJob, LlmJobResult> {
  return {
    get workers() {
      return executor.workers;
    },
    async run(job) {
      const { transcript, ...result } = await executor.run(job);
      if (transcript) transcripts?.pending.set(job.state.id, transcript);
      return result;
    },
    close: () => executor.close(),
  };
}

/** What runs the jobs on a worker's thread. */
export async function openRemoteRunner(
  code: unknown,
  { model: weights, data }: { model: ModelData; data: unknown },
  control: SharedArrayBuffer,
): Promise<JobRunner<LlmJob, RemoteResult>> {
  const { algorithm, gyms: codes } = code as Code;
  const { gyms, slots, course, transcribe } = data as Data;
  const runtime = new Runtime(weights);
  const settings = { ...course, model: new LanguageModel(runtime, await runtime.tokenizer()), quiet: true };
  const transcripts = transcribe ? new Transcripts() : undefined;
  const courses = await Promise.all(
    gyms.map(async (gym, i) => (await gymFromRecipe({ ...gym, code: codes[i] }, transcripts?.observe)).open(settings)),
  );
  const classroom = new Classroom(slots.map((gym) => courses[gym]));
  const runner = openRunner({ recipe: { algorithm, model: weights }, control });
  return {
    async run(job) {
      const result = await attempt(classroom.linkFor(job), (port) => runner.run(job, port));
      const transcript = transcripts?.pending.get(job.state.id);
      transcripts?.pending.clear();
      return { ...result, transcript };
    },
    close: () => classroom.close(() => runner.close()),
  };
}
