// The spec of a run: its checked options. Every way to start a run converts its own settings into one.
import type { AlgorithmBase } from '../../agent/algorithm/definition.js';
import { assertWorkersOrCluster } from '../../cluster/address.js';
import { parseOptions, z } from '../../core/options.js';
import { valueAt } from '../../core/overrides.js';
import { withoutApiKeys } from '../../core/secrets.js';
import type { Transcripts } from '../../llm/gyms/transcripts.js';
import { UNLIMITED_STEPS } from '../loop/stopping.js';
import { type OptionGroup, type Scope, shapeOf, type Values } from './option.js';
import type {
  BUDGET,
  COMMON,
  EPISODES,
  FILES,
  LENGTH,
  LLM,
  OFF_POLICY,
  OFFLINE,
  ON_POLICY,
  REASONING,
  REPLAY,
  SCORING,
  SELF_PLAY,
  TEAM,
  TRACKING,
} from './options.js';
import { GROUPS } from './options.js';

type CommonOptions = typeof COMMON & typeof LENGTH & typeof FILES & typeof TRACKING;
type EpisodeOptions = typeof EPISODES &
  typeof SCORING &
  typeof SELF_PLAY &
  typeof BUDGET &
  typeof ON_POLICY &
  typeof TEAM;
type ReplayOptions = typeof REPLAY & typeof OFF_POLICY & Omit<typeof OFFLINE, 'env'>;
type LlmOptions = typeof LLM & typeof REASONING;

/** An option is undefined in the runs that it does not apply to, even where it has a default. */
export type RunSpec = Values<CommonOptions> &
  Partial<Values<EpisodeOptions & ReplayOptions & LlmOptions>> & {
    /** The name that errors start with: that of the function or class that the user called. */
    owner: string;
    selfPlay?: boolean;
    /** The file for AgentTrainer's rollouts, and what collects them for it. */
    trajectories?: { path: string; transcripts: Transcripts };
  };

type Kind = Parameters<Scope>[0];

/** The options that apply to the runs of an algorithm. */
export function optionsFor(algorithm: Kind): OptionGroup {
  return Object.assign({}, ...GROUPS.filter(({ scope }) => scope(algorithm)).map(({ options }) => options));
}

export const SELF_PLAY_STEPS = 20_000_000;

/** A self-play run that names no length has one, unless a limit on its time ends it. */
function withLength(spec: RunSpec): RunSpec {
  if (spec.totalSteps !== undefined || spec.maxSteps !== undefined) return spec;
  return { ...spec, totalSteps: spec.maxSeconds === undefined ? SELF_PLAY_STEPS : UNLIMITED_STEPS };
}

/** Checks the options of a run of one kind of algorithm, and fills in their defaults. */
export function parseSpec(owner: string, kind: Kind, given: unknown): RunSpec {
  const spec = {
    ...parseOptions(owner, z.strictObject(shapeOf(optionsFor(kind))), given),
    owner,
    selfPlay: kind.selfPlay,
  } as RunSpec;
  assertWorkersOrCluster(owner, spec);
  if (spec.totalSteps !== undefined && spec.maxSteps !== undefined)
    throw new TypeError(`${owner}: give totalSteps, for the whole run, or maxSteps, for each member, but not both`);
  return spec.selfPlay ? withLength(spec) : spec;
}

/** The name of the training function for an algorithm. */
export function trainingFunctionOf({ kind, definition, selfPlay }: Kind): string {
  if (selfPlay) return 'trainSelfPlay';
  const prefix = definition.multiAgent ? 'trainMultiAgent' : 'train';
  return {
    'on-policy': `${prefix}OnPolicy`,
    'off-policy': `${prefix}OffPolicy`,
    offline: `${prefix}Offline`,
    'llm-reasoning': 'finetuneLlmReasoning',
    'llm-preference': 'finetuneLlmPreference',
    'llm-sft': 'finetuneLlmSft',
  }[kind];
}

/** The options that a config file or AgentTrainer's config sets, under their own names. */
export function optionsIn(config: object, form: 'file' | 'trainer', algorithm: AlgorithmBase): Record<string, unknown> {
  const set = Object.entries(optionsFor(algorithm)).filter(([, { keys }]) => keys[form]);
  return Object.fromEntries(set.map(([name, { keys }]) => [name, valueAt(config, keys[form] as string)]));
}

/** The options that loggers and `config.json` are told as they were given. */
export function recordedOptions(spec: RunSpec): Record<string, unknown> {
  const recorded = Object.entries(optionsFor({ ...spec.pop[0].algorithm, selfPlay: spec.selfPlay })).filter(
    ([, { keys }]) => keys.recorded,
  );
  return withoutApiKeys(Object.fromEntries(recorded.map(([name]) => [name, Reflect.get(spec, name)])));
}
