import type { Hyperparameters } from '../../agent/algorithm/hyperparameters.js';
import { algorithmNotPortable, portableRef } from '../../agent/algorithm/source.js';
import { applyDefaults } from '../../agent/member/initial-members.js';
import { assertOnePlace } from '../../cluster/address.js';
import type { NotPortable } from '../../core/not-portable.js';
import { InlineExecutor } from '../../executors/inline.js';
import type { LlmAgent } from '../../llm/agent.js';
import { Decoder } from '../../llm/decoder.js';
import type { Gym } from '../../llm/gyms/gym.js';
import type { LlmState } from '../../llm/learner.js';
import { readCheckpoint } from '../checkpoint.js';
import { Control } from '../control.js';
import { runLoop } from '../loop.js';
import { assertAlike, strategiesOf } from '../next-population.js';
import type { RunSettings } from '../options.js';
import { Outputs } from '../outputs.js';
import { openThreads } from '../placement.js';
import type { RunState, TrainingResult } from '../run-state.js';
import { assertDevice, assertNotInWorker, assertResumable, newRun, runConfig } from '../start.js';
import { Classroom } from './classroom.js';
import { type LlmJob, type LlmJobResult, type LlmRecipe, LlmRunner } from './job.js';
import { planRemote } from './remote.js';
import { LlmTrainer } from './trainer.js';
import type { Transcripts } from './trajectory-log.js';

interface LlmSettings extends RunSettings {
  pop: LlmAgent[];
  maxSteps?: number;
  numEpochs?: number;
  evoSteps?: number;
  evaluationInterval?: number;
  evalRows: number;
  maxReward?: number;
  /** Where the gym logs its rollouts, for those that a cluster plays. */
  transcripts?: Transcripts;
}

const DEFAULT_INTERVAL = 10;

async function firstRun(owner: string, { pop, resume, seed, initHp }: LlmSettings): Promise<RunState> {
  if (resume !== undefined) {
    const { run } = await readCheckpoint(resume, pop, undefined);
    assertResumable(owner, 'seed', seed, run.seed);
    return run;
  }
  const run = newRun(pop, seed);
  for (const state of run.population) {
    if (initHp) applyDefaults(owner, state, pop[0].algorithm, initHp, state.steps === 0);
    const { minNewTokens = 0, maxNewTokens } = state.hp;
    if (minNewTokens > maxNewTokens)
      throw new RangeError(`${owner}: hp.minNewTokens is ${minNewTokens}, above hp.maxNewTokens, ${maxNewTokens}`);
  }
  return run;
}

/** Checks everything, opens the gyms, the outputs and an executor, and runs the loop. `gyms` has one for each member. */
export async function runLlm(
  owner: string,
  settings: LlmSettings,
  gyms: readonly Gym[],
): Promise<TrainingResult<Hyperparameters, LlmAgent>> {
  assertNotInWorker(owner);
  assertOnePlace(owner, settings);
  const { pop, numEpochs, evalRows, maxReward, target, signal, onGeneration, cluster, transcripts } = settings;
  const [kin] = pop;
  const { model, algorithm } = kin;
  assertAlike(`${owner}: pop`, pop, kin);
  await assertDevice(owner, settings);
  const strategies = strategiesOf(settings, settings.pop);
  const run = await firstRun(owner, settings);
  const outputs = await Outputs.open(owner, settings, `${model.name.split(/[/\\]/).at(-1)}-${algorithm.name}`, []);

  const course = { seed: run.seed, evalRows, maxReward, training: true };
  const control = Control.create(pop.length);
  // Before the rows are tokenised, which may take long.
  const openRemote =
    cluster &&
    (await planRemote(owner, { cluster, members: pop.length, control, signal }, { kin, gyms, course, transcripts }));
  const distinct = [...new Set(gyms)];
  const opened = await Promise.all(distinct.map((gym) => gym.open({ ...course, model })));
  const rows = opened.map(({ fingerprint }) => fingerprint).join();
  // The elite's fitness would be that of other rows.
  if (run.elite && run.rows !== undefined && run.rows !== rows)
    throw new Error(`${owner}: the run to resume had other rows, another batchSize or another number of held-out rows`);
  run.rows = rows;
  const epochLength = Math.max(...opened.map((course) => course.epochLength));
  const maxSteps = numEpochs === undefined ? (settings.maxSteps ?? epochLength) : numEpochs * epochLength;
  const { evaluationInterval = settings.evoSteps ?? DEFAULT_INTERVAL, evoSteps = evaluationInterval } = settings;
  const schedule = { maxSteps, evoSteps, evaluationInterval };

  // Jobs have caches of their own.
  Decoder.release(model.runtime);
  const recipe = async (): Promise<LlmRecipe | NotPortable> => {
    const ref = await portableRef(kin.source);
    return ref ? { algorithm: ref, model: model.runtime.model } : algorithmNotPortable(algorithm);
  };
  const executor =
    (await openRemote?.()) ??
    (await openThreads<LlmJob, LlmJobResult>(
      // Each thread has its own copy of the model on a GPU.
      settings.workers ?? (settings.device === 'cpu' ? undefined : 1),
      pop.length,
      new URL('./job.js', import.meta.url),
      recipe,
      control,
    )) ??
    new InlineExecutor(new LlmRunner(model.runtime.model, async () => algorithm, control));
  const classroom = cluster ? undefined : new Classroom(gyms.map((gym) => opened[distinct.indexOf(gym)]));
  const trainer = new LlmTrainer(executor, classroom, schedule, settings.device, Boolean(settings.report));
  try {
    const config = {
      algo: algorithm.name,
      envName: model.name,
      workers: executor.workers,
      ...schedule,
      evalRows,
      maxReward,
      rows: opened.map((course) => course.rows),
      ...runConfig(settings, run, strategies),
      lora: structuredClone((run.population[0] as LlmState).lora),
    };
    const plan = { kin, trainer, strategies, maxSteps, target };
    return await runLoop(run, { plan, control, outputs, config, stage: trainer, signal, onGeneration });
  } finally {
    await trainer.close();
  }
}
