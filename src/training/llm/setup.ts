// The setup of a run that fine-tunes a language model.

import type { LlmKind } from '../../agent/algorithm/llm-hyperparameters.js';
import { algorithmNotPortable, portableRef } from '../../agent/algorithm/source.js';
import { applyDefaults } from '../../agent/member/initial-members.js';
import { isPlainData } from '../../core/modules.js';
import { NotPortable } from '../../core/not-portable.js';
import { isRecord } from '../../core/options.js';
import { show } from '../../core/text.js';
import type { LlmAgent } from '../../llm/agent.js';
import { Decoder } from '../../llm/decoder.js';
import type { Gym } from '../../llm/gyms/gym.js';
import type { Transcript } from '../../llm/gyms/transcripts.js';
import { LanguageModel } from '../../llm/language-model.js';
import type { LlmState } from '../../llm/learner.js';
import { assertSchedule } from '../../llm/lr-schedule.js';
import { currentDate } from '../../llm/model/template-date.js';
import { assertSameReference, withReference } from '../../llm/reference.js';
import type { WorkerRecipe } from '../jobs/job.js';
import type { RunState } from '../loop/run-state.js';
import type { PreparedRun, RunHost, RunSetup } from '../setup.js';
import type { RunSpec } from '../spec/spec.js';
import { GymServer } from './gym-server.js';
import { HeldOutScorer } from './scorer.js';
import { LlmContext, type RemoteGyms } from './worker-context.js';

const DEFAULT_INTERVAL = 10;
const GYM_CLASSES = { 'llm-reasoning': 'ReasoningGym', 'llm-preference': 'PreferenceGym', 'llm-sft': 'SftGym' };

/** The gym of each index in the population. */
async function gymsOf({ owner, pop, env, envFn }: RunSpec, kind: LlmKind): Promise<Gym[]> {
  if ((env === undefined) === (envFn === undefined))
    throw new TypeError(`${owner}: give env or envFn${envFn ? ', not both' : ''}`);
  const gyms: unknown[] = [];
  for (const slot of pop.keys()) {
    const gym: unknown = typeof envFn === 'function' ? await envFn(slot) : env;
    if (!isRecord(gym) || gym.kind !== kind) {
      const got = (isRecord(gym) && GYM_CLASSES[gym.kind as LlmKind]) || show(gym);
      throw new TypeError(
        `${owner}: ${envFn ? 'envFn must return' : 'env must be'} a ${GYM_CLASSES[kind]}, got ${got}`,
      );
    }
    gyms.push(gym);
  }
  return gyms as Gym[];
}

function withInitHp({ owner, initHp }: RunSpec, agent: LlmAgent): LlmAgent {
  const { state } = agent.copy(agent.state);
  if (initHp) applyDefaults(owner, state, agent.algorithm, initHp, state.steps === 0);
  const { minNewTokens = 0, maxNewTokens } = state.hp;
  if (minNewTokens > maxNewTokens)
    throw new RangeError(`${owner}: hp.minNewTokens is ${minNewTokens}, above hp.maxNewTokens, ${maxNewTokens}`);
  assertSchedule(owner, state);
  return agent.copy(withReference(agent.model.runtime.model, state));
}

async function prepare(spec: RunSpec, host: RunHost, gyms: Gym[], run: RunState<LlmState>): Promise<PreparedRun> {
  const { owner, cluster, numEpochs, maxReward, trajectories } = spec;
  const [{ model, algorithm, source }] = spec.pop as LlmAgent[];
  assertSameReference(owner, run.population);
  const distinct = [...new Set(gyms)];
  const slots = gyms.map((gym) => distinct.indexOf(gym));
  run.date ??= currentDate();
  const settings = { seed: run.seed, date: run.date, evalRows: spec.evalRows as number, maxReward, training: true };
  const recipes = cluster ? distinct.map((gym) => gym.recipe()) : [];
  const withTranscripts = trajectories !== undefined;
  const data: RemoteGyms | undefined = cluster && {
    gyms: recipes.map(({ code: _, ...gym }) => gym),
    slots,
    settings,
    withTranscripts,
  };
  const ref = spec.workers === 0 ? undefined : await portableRef(source);
  const code = [{ algorithm: ref }, ...recipes.map((gym) => gym.code)];
  const recipe = ref ? { code, data, model: model.runtime.model } : algorithmNotPortable(algorithm);
  // What can't travel is refused before the rows are tokenised, which may take long.
  if (cluster && recipe instanceof NotPortable) throw recipe.clusterError(owner);
  if (cluster) await host.assertPortable(owner, cluster, recipe as WorkerRecipe);
  if (!isPlainData(data))
    throw new TypeError(`${owner}: on a cluster, rows and templates must be plain data, without functions or classes`);

  const dated = new LanguageModel(model.runtime, model.tokenizer.at(run.date));
  const opened = await Promise.all(distinct.map((gym) => gym.open({ ...settings, model: dated })));
  const rows = opened.map(({ fingerprint }) => fingerprint).join();
  // The elite's fitness would otherwise be compared with scores on other rows.
  if (run.elite && run.rows !== undefined && run.rows !== rows)
    throw new Error(`${owner}: the run to resume had other rows, another batchSize or another number of held-out rows`);
  run.rows = rows;
  const epochLength = Math.max(...opened.map((gym) => gym.epochLength));
  const maxSteps = numEpochs === undefined ? (spec.maxSteps ?? epochLength) : numEpochs * epochLength;
  const { evaluationInterval = spec.evoSteps ?? DEFAULT_INTERVAL, evoSteps = evaluationInterval } = spec;
  const server = new GymServer(slots.map((gym) => opened[gym]));
  const scorer = new HeldOutScorer(spec.device, Boolean(spec.report));
  return {
    schedule: { maxSteps, evoSteps, evaluationInterval },
    source: {
      // Batches follow the members' own count of steps, so that another run on the same population gets new ones.
      train(jobs, _, members, step, budget) {
        const firstBatch = Math.max(...members.map(({ steps }) => steps));
        const task = { budget, device: spec.device, firstBatch, stepsLeft: maxSteps - step };
        return jobs.trainEach(members, step, task);
      },
    },
    scorer,
    config: { evaluationInterval, rows: opened.map((gym) => gym.rows), lora: structuredClone(run.population[0].lora) },
    // On a GPU, one member's batches and cache are sized to fill the card.
    defaultWorkers: spec.device === 'cpu' ? undefined : 1,
    recipe: async () => recipe,
    openContext: async (control) => new LlmContext(model.runtime.model, algorithm, control),
    hooks: cluster
      ? { onLog: ({ state }, log) => trajectories?.transcripts.add(state.id, log as Transcript) }
      : { linkFor: (job) => server.linkFor(job) },
    recordingSource: (jobs) => ({ sampleAnswers: (state) => scorer.sampleAnswers(jobs, state as LlmState) }),
    // Jobs have key-value caches of their own.
    start: () => Decoder.release(model.runtime),
    close: (closeJobs) => server.close(closeJobs),
  };
}

export async function withLlmSetup<T>(spec: RunSpec, host: RunHost, use: (setup: RunSetup) => Promise<T>): Promise<T> {
  const pop = spec.pop as LlmAgent[];
  const gyms = await gymsOf(spec, pop[0].algorithm.kind);
  return use({
    envName: pop[0].model.name,
    members: spec.resume === undefined ? pop.map((agent) => withInitHp(spec, agent)) : pop,
    prepare: (run) => prepare(spec, host, gyms, run as RunState<LlmState>),
  });
}
