// The setup of a run whose members act in an environment.

import type { Agent } from '../../agent/agent.js';
import type { MemberState } from '../../agent/member/state.js';
import { isPlainData, loadFunction, type ModuleRef, type ResolvedRef, resolveRef } from '../../core/modules.js';
import { NotPortable } from '../../core/not-portable.js';
import { usingFixedEnv } from '../../env/fixed-options.js';
import { assertSameSpaces } from '../../env/space-data.js';
import { assertNeedsNoOpponents, type VectorEnv } from '../../env/vector-env.js';
import type { WorkerRecipe } from '../jobs/job.js';
import type { DataSource } from '../loop/contracts.js';
import type { RunState } from '../loop/run-state.js';
import type { Schedule } from '../loop/schedule.js';
import type { PreparedRun, RunSetup } from '../setup.js';
import { SCOPES } from '../spec/options.js';
import type { RunSpec } from '../spec/spec.js';
import { AS_MODULE, agentRefOf, type BotRef } from './agent-code.js';
import { assertEnoughSteps, StepBudget } from './budget.js';
import { openCurriculum } from './curriculum.js';
import { datasetSetup } from './dataset-setup.js';
import { firstMembers } from './first-members.js';
import { RacingScorer } from './racing-scorer.js';
import { openReplay, type ReplaySource } from './replay-setup.js';
import { EpisodeScorer, episodesPerFitness } from './scorer.js';
import { SharedRollouts, type Sharing, sharingOf } from './sharing.js';
import { type Collector, type EpisodeCode, EpisodeContext } from './worker-context.js';

const GUESSED_EPISODE_LENGTH = 200;

interface Environments {
  env: VectorEnv;
  evalEnv: VectorEnv;
}

export function defaultSchedule(algorithm: Agent['algorithm']): Schedule {
  const isShort = SCOPES.teamOffPolicy(algorithm);
  return { maxSteps: isShort ? 50_000 : 1_000_000, evoSteps: isShort ? 2500 : 10_000 };
}

/** The recipe for workers, or else what stands in the way and how to change that. */
export async function recipeOf(
  template: Agent,
  { env, evalEnv }: Environments,
  collector: Collector | ResolvedRef | undefined,
  bots?: (BotRef | NotPortable)[],
): Promise<WorkerRecipe | NotPortable> {
  const envClass = 'its class from a module and give makeEnv that file, with plain data as options';
  if (!env.recipe) return new NotPortable('rebuild the environment', envClass);
  if (!evalEnv.recipe) return new NotPortable('rebuild evalEnv', envClass);
  const agent = await agentRefOf(template);
  if (agent instanceof NotPortable) return agent;
  if (typeof collector === 'function' || !isPlainData(collector?.options))
    return new NotPortable('load collectRolloutsFn', AS_MODULE);
  const ownEvalEnv = evalEnv === env ? undefined : evalEnv.recipe;
  const code: EpisodeCode = { ...agent, env: env.recipe, evalEnv: ownEvalEnv, collector, bots: bots as BotRef[] };
  return bots?.find((bot) => bot instanceof NotPortable) ?? { code: [code] };
}

/** How a run's steps are divided, and who learns from them. */
interface StepDivision {
  schedule: Schedule;
  budget: StepBudget | undefined;
  sharing: Sharing | undefined;
}

function divideSteps(spec: RunSpec, { env, evalEnv }: Environments): StepDivision {
  const { pop, totalSteps, evalSteps } = spec;
  const { algorithm } = pop[0] as Agent;
  const sharing = sharingOf(spec, env);
  const { groupSize = 1, numEnvs = env.numEnvs } = sharing ?? {};
  if (totalSteps === undefined) {
    const defaults = defaultSchedule(algorithm);
    const { maxSteps = defaults.maxSteps, evoSteps = defaults.evoSteps } = spec;
    return {
      sharing,
      budget: undefined,
      schedule: { maxSteps, evoSteps, stride: algorithm.kind === 'offline' ? 1 : numEnvs },
    };
  }
  assertEnoughSteps(spec, numEnvs);
  const episodeLength = evalSteps ?? evalEnv.maxEpisodeSteps ?? GUESSED_EPISODE_LENGTH;
  const fixedEpisodes = spec.fitness || spec.evalLoop ? episodesPerFitness(spec, evalEnv) : undefined;
  const budget = new StepBudget({
    totalSteps,
    members: pop.length,
    groupSize,
    numEnvs,
    evoSteps: spec.evoSteps,
    fixedEpisodes,
    episodeLength,
  });
  const first = { history: [] };
  const withinBudget = budget.generationSteps.bind(budget);
  return {
    sharing,
    budget,
    schedule: { maxSteps: budget.expectedSteps(first, 0), evoSteps: withinBudget(first, 0), totalSteps, withinBudget },
  };
}

function rolloutSource(
  { device, cluster, totalSteps }: RunSpec,
  sharing: Sharing | undefined,
  stepBudget: StepBudget | undefined,
): DataSource<MemberState> {
  if (sharing) return new SharedRollouts(sharing, device, !cluster, stepBudget);
  const task = { device, adaptive: totalSteps !== undefined };
  return { train: (jobs, _, members, step, budget) => jobs.trainEach(members, step, { ...task, budget }) };
}

async function prepare(
  spec: RunSpec,
  envs: Environments,
  { schedule, budget, sharing }: StepDivision,
  replay: ReplaySource | undefined,
  run: RunState<MemberState>,
): Promise<PreparedRun> {
  const [template] = spec.pop as Agent[];
  // Episodes left open by an earlier run may be those of an environment with other options.
  if (spec.resume === undefined) for (const state of run.population) state.episodes = undefined;
  if (run.league) throw new TypeError(`${spec.owner}: the run to resume is one of trainSelfPlay`);
  replay?.prepare(run);
  const scorer = await EpisodeScorer.open(spec, envs.evalEnv);
  const given = spec.collectRolloutsFn as Collector | ModuleRef | undefined;
  const named = typeof given === 'object' ? resolveRef(`${spec.owner}: collectRolloutsFn`, given) : given;
  // The collector is loaded here even for workers, so that a wrong module is reported before they start.
  const collector = typeof named === 'object' ? await loadFunction<Collector>(named) : named;
  return {
    schedule,
    source: replay ?? rolloutSource(spec, sharing, budget),
    scorer: budget ? new RacingScorer(scorer, budget, spec.target) : scorer,
    curriculum: await openCurriculum(spec, envs, run),
    config: {
      numEnvs: envs.env.numEnvs,
      ...(sharing && { groupSize: sharing.groupSize }),
      evalEpisodes: budget ? budget.settings.fixedEpisodes : scorer.episodes,
      net: structuredClone(run.population[0].net),
      replay: replay?.config,
    },
    recipe: () => recipeOf(template, envs, named),
    openContext: (control, envOptions) =>
      EpisodeContext.open({ ...envs, source: template.source, collector }, control, envOptions),
    recordingSource: () => ({ env: envs.evalEnv, followsCurriculum: envs.evalEnv === envs.env }),
    start: () => replay?.start(run),
    async close(closeJobs) {
      await closeJobs();
      replay?.end(run);
    },
  };
}

async function setupOf(spec: RunSpec, envs: Environments): Promise<RunSetup> {
  const { owner } = spec;
  const pop = spec.pop as Agent[];
  const { algorithm } = pop[0];
  for (const [key, env] of Object.entries(envs)) {
    assertNeedsNoOpponents(owner, env, pop[0], 'trainSelfPlay');
    assertSameSpaces('the population', pop[0], `${key} (${env.name})`, env);
  }
  const division = divideSteps(spec, envs);
  const { schedule, budget, sharing } = division;
  const endOf = (run: RunState, step: number): number => budget?.expectedSteps(run, step) ?? schedule.maxSteps;
  const replay = algorithm.kind === 'on-policy' ? undefined : await openReplay(spec, schedule, sharing, endOf);
  return {
    envName: envs.env.name,
    members: firstMembers(spec),
    store: replay?.store,
    shares: sharing !== undefined,
    prepare: (run) => prepare(spec, envs, division, replay, run as RunState<MemberState>),
  };
}

/** Calls `use` with the run's environments open. Those that had to be built for that are closed afterwards. */
export function withEpisodeSetup<T>(spec: RunSpec, use: (setup: RunSetup) => Promise<T>): Promise<T> {
  const given = spec.env ?? spec.evalEnv;
  if (given === undefined) return datasetSetup(spec, defaultSchedule((spec.pop[0] as Agent).algorithm)).then(use);
  return usingFixedEnv(spec.owner, given, (env) => {
    const proceed = async (evalEnv: VectorEnv): Promise<T> => use(await setupOf(spec, { env, evalEnv }));
    const isOwn = spec.evalEnv && spec.evalEnv !== given;
    return isOwn ? usingFixedEnv(`${spec.owner}: evalEnv`, spec.evalEnv, proceed) : proceed(env);
  });
}
