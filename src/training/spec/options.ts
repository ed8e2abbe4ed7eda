// Every option of a run, in groups by the functions that take them. The comment above an option is its description in
// editors, in configs/schema.json and in docs/options.md.

import { isLlmKind } from '../../agent/algorithm/llm-definition.js';
import type { FitnessFunction } from '../../agent/collecting/episodes.js';
import { type Member, populationSchema } from '../../agent/member/member.js';
import { isReplayBuffer, MAX_N_STEP, type ReplayBuffer } from '../../buffers/replay.js';
import type { MultiAgentReplayBuffer } from '../../buffers/team-replay.js';
import { type ClusterOptions, type ClusterSettings, clusterSchema } from '../../cluster/address.js';
import { codeSchema } from '../../core/modules.js';
import {
  callback,
  count,
  hasMethod,
  matching,
  pathSchema,
  secondsSchema,
  seedSchema,
  signalSchema,
  whole,
  z,
} from '../../core/options.js';
import type { DatasetSource } from '../../data/types.js';
import { type Device, deviceSchema } from '../../engine/index.js';
import type { EnvLike } from '../../env/build-env.js';
import { botSchema } from '../../games/match.js';
import type { BotFunction } from '../../games/movers.js';
import type { Logger } from '../loop/logger.js';
import { type OptionGroup, option, type Scope } from './option.js';
import { apiKeySchema, type WandbOptions, wandbNameSchema, wandbOptionsSchema } from './wandb-options.js';

const withMethod = <T>(method: string, example: string): z.ZodType<T, T> =>
  matching<T>(`an object with a ${method}() method, such as ${example}`, (value) => hasMethod(value, method));
const replayBuffer = <T>(): z.ZodType<T, T> =>
  matching<T>('a replay buffer, such as new ReplayBuffer({ capacity })', isReplayBuffer);

const path = pathSchema.optional();
const label = z.string().min(1).optional();
const flag = z.boolean().optional();
const chance = z.number().min(0).max(1).optional();
const record = z.record(z.string(), z.unknown()).optional();
const pathOrFlag = z.union([z.boolean(), pathSchema], { error: 'must be a path, true or false' }).default(false);
const loggers: z.ZodType<readonly Logger[], readonly Logger[]> = z.array(
  withMethod<Logger>('generation', '{ generation(record) {} }'),
);
const cluster: z.ZodType<ClusterSettings, ClusterOptions> = clusterSchema;
const wandbOptions = wandbOptionsSchema as z.ZodType<WandbOptions & { dir?: string; tags?: string[] }, WandbOptions>;
const device: z.ZodType<Device, Device | undefined> = deviceSchema;

/** The keys of an option that has the same one in a config file and in AgentTrainer's config. */
const inBoth = <const Key extends string>(key: Key) => ({ file: key, trainer: key, resumable: true });

export const COMMON = {
  /** The population, from `createPopulation`. Training works on copies, and leaves these agents as they are. */
  pop: option(populationSchema as z.ZodType<Member[], readonly unknown[]>),
  /** The selection strategy. With neither this nor `mutation`, members train side by side. With one, the other takes its defaults. */
  tournament: option(withMethod<object>('select', 'new TournamentSelection()').optional()),
  /** The mutation strategy. */
  mutation: option(withMethod<object>('mutate', 'new Mutations()').optional()),
  /** Stops the run once the elite's fitness reaches this. */
  target: option(z.number().optional(), {
    file: 'training.targetScore',
    aliases: ['training.target'],
    trainer: 'training.target',
    resumable: true,
    recorded: true,
  }),
  /** Stops the run, as `signal` does, once it has trained for this many seconds. A resumed run counts anew. */
  maxSeconds: option(secondsSchema.optional(), {
    ...inBoth('training.maxSeconds'),
    aliases: ['training.max_wall_seconds'],
    recorded: true,
  }),
  /** Stops the run, which then resolves with its last finished generation. */
  signal: option(signalSchema.optional()),
  /** Decides all the randomness of the run. Default: the population's, which in a config is a fresh one. */
  seed: option(seedSchema.optional(), { file: 'training.seed', aliases: ['algorithm.seed'], trainer: 'seed' }),
  /** Worker threads, at most one per member. 0 trains on the calling thread. Default: one per core. */
  workers: option(whole.optional(), { file: 'training.workers', trainer: 'workers', resumable: true }),
  /** Where members learn, and where language models also generate. Default `'cpu'`. */
  device: option(device, { file: 'training.device', trainer: 'device', resumable: true, recorded: true }),
  /** Trains on the machines that run `finch worker`, in place of `workers`. */
  cluster: option(cluster.optional(), { file: 'training.cluster', trainer: 'cluster', resumable: true }),
  /** Defaults for the hyperparameters that `hp` left unset, in any letter case. Other keys are only recorded. */
  initHp: option(record, { recorded: true }),
  /** AgileRL's mutation parameters, which are only recorded. */
  mutP: option(record, { recorded: true }),
};

export const LENGTH = {
  /** The length of the run, in steps per member. Default: 1,000,000; 50,000 for an off-policy team; one pass over a language model's training rows. In a config file for a language model it counts rows, over the whole population. */
  maxSteps: option(count.optional(), inBoth('training.maxSteps')),
  /** Steps per member between two selections. Default: with `totalSteps`, what suits the budget; else 10,000; 2,500 for an off-policy team; a language model's `evaluationInterval`. */
  evoSteps: option(count.optional(), {
    file: 'training.evoSteps',
    aliases: ['training.metrics_interval'],
    trainer: 'evolution.evoSteps',
  }),
};

export const FILES = {
  /** A folder for `config.json`, `checkpoints/` and the elite, and for whatever else is asked for without a path. */
  runDir: option(path, { trainer: 'runDir' }),
  /** Writes the elite whenever it changes. Default: whether `elitePath` or `runDir` is given. */
  saveElite: option(flag, { trainer: 'saveElite' }),
  /** Where the elite is written. Default: `elite.safetensors` in `runDir`, or else `<envName>-<algo>-elite.safetensors`. A language model's is a folder, without that extension. */
  elitePath: option(path, { trainer: 'elitePath' }),
  /** A folder for checkpoints, in which `latest.safetensors` is the newest. Default: `checkpoints/` in `runDir`. */
  checkpointPath: option(path, { trainer: 'checkpoint.path' }),
  /** Keeps only the latest checkpoint, and allows replacing another run's. Default false. */
  overwriteCheckpoints: option(z.boolean().default(false), {
    file: 'training.overwriteCheckpoints',
    trainer: 'checkpoint.overwrite',
  }),
  /** A checkpoint file, its folder, or a run folder. The checkpoint's members replace those of `pop`. */
  resume: option(path, { trainer: 'checkpoint.resume' }),
};

export const TRACKING = {
  /** Prints progress on standard error. Default true. */
  verbose: option(z.boolean().default(true), inBoth('tracking.verbose')),
  /** A file for the metrics, or true for `metrics.csv` in `runDir`. Default false. */
  logCsv: option(pathOrFlag, { trainer: 'tracking.logCsv' }),
  /** An HTML file that shows the run and is kept fresh, or true for `report.html` in `runDir`. Default false, but true under `finch train`. */
  report: option(pathOrFlag, inBoth('tracking.report')),
  /** Your own loggers. */
  loggers: option(loggers.default([])),
  /** Called with each generation's record, and copies of its population and elite. The run waits for a promise. */
  onGeneration: option(callback<unknown>().optional()),
  /** A folder for TensorBoard's event file, or true for `runDir`. */
  tensorboard: option(
    z.union([z.boolean(), pathSchema], { error: 'must be a folder, true or false' }).optional(),
    inBoth('tracking.tensorboard'),
  ),
  /** Logs to Weights & Biases. */
  wb: option(flag, inBoth('tracking.wb')),
  /** The W&B API key, which is never written anywhere. Default: `WANDB_API_KEY`, or else the server's entry in `~/.netrc`. */
  wandbApiKey: option(apiKeySchema.optional(), inBoth('tracking.wandbApiKey')),
  /** The W&B project. Default: `WANDB_PROJECT`, or else `'finch'`. */
  wandbProject: option(wandbNameSchema.optional(), inBoth('tracking.wandbProject')),
  /** The W&B user or team. Default: `WANDB_ENTITY`, or else the key's own. */
  wandbEntity: option(wandbNameSchema.optional(), inBoth('tracking.wandbEntity')),
  /** The W&B run's name. Default: `WANDB_NAME`, or else a name that W&B makes up. */
  wandbRunName: option(label, inBoth('tracking.wandbRunName')),
  /** The W&B run's id, labels and mode, and where it is spooled. */
  wandbOptions: option(wandbOptions.optional(), inBoth('tracking.wandbOptions')),
};

export const ENVIRONMENT = {
  /** From `makeEnv`, or a live environment, a factory or `{ module }`. An offline run only scores in it. */
  env: option(matching<EnvLike>('an environment', (value) => value !== undefined)),
};

export const EPISODES = {
  /** Says that images are [H, W, C], and not [C, H, W]. Default: false, or what the members were told before. */
  swapChannels: option(flag),
  /** Steps per member between checkpoints, each of which is kept. Default: every generation, keeping only the latest. */
  checkpoint: option(count.optional(), { file: 'training.checkpointSteps', resumable: true }),
  /** A function `(event) => options | undefined`, called after each generation. What it returns replaces the options of `env` on every worker, and is kept in checkpoints. */
  curriculum: option(codeSchema<(event: never) => unknown>().optional(), { file: 'training.curriculum' }),
  /** The environment's name in logs. Default: its own. */
  envName: option(label),
  /** The algorithm's name in logs. Default: its own. */
  algo: option(label),
};

export const SCORING = {
  /** Another environment with the same spaces, which scores the members. Default: copies of `env`. */
  evalEnv: option(z.custom<EnvLike>().optional()),
  /** A fitness rests on `evalLoop × numEnvs` episodes. Default: enough for 8. */
  evalLoop: option(count.max(100_000).optional(), { file: 'training.evalLoop' }),
  /** Cuts evaluation episodes off at this length. Default: whole episodes. */
  evalSteps: option(count.optional(), { file: 'training.evalSteps', recorded: true }),
  /** A function from one generation's evaluation episodes to a score, higher being better. Default: their mean return. */
  fitness: option(codeSchema<FitnessFunction>().optional(), { file: 'training.fitness' }),
};

export const SELF_PLAY = {
  /** Your own players, to train against and to be rated beside: agents, functions `(observation, info, random)`, or `{ module }`. */
  opponents: option(
    z
      .array(z.union([botSchema, codeSchema<BotFunction>()], { error: 'must be an agent, a function or { module }' }))
      .max(16)
      .optional(),
    { file: 'training.opponents' },
  ),
  /** The share of a member's training games that are against the other members, past elites and `opponents`. The rest are against itself. Default 0.25. */
  opponentShare: option(z.number().min(0).max(1).default(0.25), { file: 'training.opponentShare' }),
  /** How many past elites are kept, as opponents and to anchor the ratings. Default 16. */
  archiveSize: option(count.max(256).default(16), { file: 'training.archiveSize' }),
};

export const BUDGET = {
  /** All the environment steps of the run, in place of `maxSteps`: every member's, scoring included. With it, `evoSteps` and the size of a scoring have defaults that suit the budget. */
  totalSteps: option(count.optional(), { file: 'training.totalSteps', resumable: true, recorded: true }),
  /** Members learn from each other's experience, at the rate of one agent that gathered it all. Default: whether `totalSteps` is given. */
  share: option(flag, { file: 'training.share', recorded: true }),
};

export const ON_POLICY = {
  /** A function `(agent, env, steps)` that gathers each rollout. Default: `collectRollouts`. */
  collectRolloutsFn: option(codeSchema<unknown>().optional(), { file: 'training.collectRollouts' }),
};

export const REPLAY = {
  /** Each member's steps before its first update. An untrained member takes random actions until then. Default 0. */
  learningDelay: option(whole.default(0), { file: 'training.learningDelay' }),
};

export const OFF_POLICY = {
  /** The buffer that the population shares. What it already holds is learned from too. Default: a million transitions, or 1 GB if that is fewer. */
  memory: option(replayBuffer<ReplayBuffer>().optional()),
  /** The first chance of a random action. An algorithm that explores in another way takes no random actions unless one of the three `eps` options is given. Default: 1. */
  epsStart: option(chance, { file: 'training.epsStart' }),
  /** The lowest chance of a random action. Default: 0.1. */
  epsEnd: option(chance, { file: 'training.epsEnd' }),
  /** What each episode multiplies the chance of a random action by. Default: 0.995. */
  epsDecay: option(chance, { file: 'training.epsDecay' }),
  /** Prioritised replay. Default: as `memory` is, or without one, only for RainbowDQN. */
  per: option(flag),
  /** Multi-step returns, or their length. Default: as the buffer says, or else `hp.nStep`. */
  nStep: option(
    z.union([z.boolean(), count.max(MAX_N_STEP)], { error: 'must be true, false or a number of steps' }).optional(),
  ),
  /** A buffer that gives the length of returns. One store serves both purposes, so beside `memory` or priorities this one stays empty. */
  nStepMemory: option(replayBuffer<ReplayBuffer>().optional()),
};

export const OFFLINE = {
  /** Scores the members. Without it, fitness is minus the error of their actions on held-out episodes. */
  env: option(z.custom<EnvLike>().optional()),
  /** Arrays of transitions, or the path of an HDF5 file or a Minari folder. */
  dataset: option(z.custom<DatasetSource>().optional(), { file: 'environment.dataset' }),
  /** A dataset in the local Minari store, in place of `dataset`. */
  minariDatasetId: option(label, { file: 'environment.minariDatasetId' }),
  /** Downloads the Minari dataset if the local store lacks it. Default false. */
  remote: option(z.boolean().default(false), { file: 'environment.remote' }),
  /** The buffer that the dataset is added to. One that is already filled needs no dataset. Default: a new one that just fits. */
  memory: option(replayBuffer<ReplayBuffer>().optional()),
};

export const TEAM = {
  /** True scores a team by the sum of its agents' returns. False uses their mean, and logs each. Default true. */
  sumScores: option(z.boolean().default(true), { file: 'training.sumScores', recorded: true }),
};

export const TEAM_OFF_POLICY = {
  /** The buffer that the population shares. Default: a million transitions, or 1 GB if that is fewer. */
  memory: option(replayBuffer<MultiAgentReplayBuffer>().optional()),
};

export const LLM = {
  /** One gym for all members, who then see the same batches and the same held-out rows. */
  env: option(z.unknown().optional()),
  /** In place of `env`: a function from each index in the population to its gym. */
  envFn: option(callback<unknown>().optional()),
  /** Passes over the training rows. This wins over `maxSteps`. */
  numEpochs: option(count.optional(), inBoth('training.numEpochs')),
  /** Iterations between scorings. Default: `evoSteps`, or else 10. */
  evaluationInterval: option(count.optional(), { file: 'training.evaluationInterval', trainer: 'validation.interval' }),
  /** How many held-out rows make a fitness. Default 64. */
  evalRows: option(count.default(64), { file: 'training.evalRows', trainer: 'validation.rows', recorded: true }),
  /** Iterations between checkpoints, each of which is kept. Default: every generation, keeping only the latest. */
  checkpointSteps: option(count.optional(), {
    file: 'training.checkpointSteps',
    trainer: 'checkpoint.steps',
    resumable: true,
  }),
};

export const REASONING = {
  /** Logs `accuracy`: the share of rewards that reach this. */
  maxReward: option(z.number().optional(), { file: 'environment.maxReward', recorded: true }),
};

const llm: Scope = ({ kind }) => isLlmKind(kind);
const team: Scope = ({ definition }) => Boolean(definition.multiAgent);

/** @internal */
export const SCOPES = {
  all: () => true,
  llm,
  team,
  episodes: (algorithm) => !llm(algorithm),
  scoredAlone: (run) => !llm(run) && !run.selfPlay,
  selfPlay: (run) => Boolean(run.selfPlay),
  online: ({ kind }) => kind === 'on-policy' || kind === 'off-policy',
  soloOnPolicy: (algorithm) => algorithm.kind === 'on-policy' && !team(algorithm) && !algorithm.selfPlay,
  offPolicy: ({ kind }) => kind === 'off-policy',
  soloOffPolicy: (algorithm) => algorithm.kind === 'off-policy' && !team(algorithm),
  teamOffPolicy: (algorithm) => algorithm.kind === 'off-policy' && team(algorithm),
  offline: ({ kind }) => kind === 'offline',
  reasoning: ({ kind }) => kind === 'llm-reasoning',
} satisfies Record<string, Scope>;

/** @internal */
export const GROUPS: { title: string; scope: Scope; options: OptionGroup }[] = [
  { title: 'Every run', scope: SCOPES.all, options: { ...LENGTH, ...COMMON } },
  { title: 'Files', scope: SCOPES.all, options: FILES },
  { title: 'Tracking', scope: SCOPES.all, options: TRACKING },
  { title: 'Runs in an environment', scope: SCOPES.episodes, options: { ...ENVIRONMENT, ...EPISODES } },
  { title: 'Scoring by episodes', scope: SCOPES.scoredAlone, options: SCORING },
  { title: 'Budget and sharing', scope: SCOPES.online, options: BUDGET },
  { title: 'trainOnPolicy', scope: SCOPES.soloOnPolicy, options: ON_POLICY },
  { title: 'Off-policy runs', scope: SCOPES.offPolicy, options: REPLAY },
  { title: 'trainOffPolicy', scope: SCOPES.soloOffPolicy, options: OFF_POLICY },
  { title: 'trainOffline', scope: SCOPES.offline, options: OFFLINE },
  { title: 'Multi-agent runs', scope: SCOPES.team, options: TEAM },
  { title: 'trainMultiAgentOffPolicy', scope: SCOPES.teamOffPolicy, options: TEAM_OFF_POLICY },
  { title: 'trainSelfPlay', scope: SCOPES.selfPlay, options: SELF_PLAY },
  { title: 'Language models', scope: SCOPES.llm, options: LLM },
  { title: 'finetuneLlmReasoning', scope: SCOPES.reasoning, options: REASONING },
];

/** @internal Every option, with the runs that it applies to. */
export const ALL_OPTIONS = GROUPS.flatMap(({ scope, options }) =>
  Object.values(options).map((each) => ({ ...each, scope })),
);
