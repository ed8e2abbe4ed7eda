import type { Hyperparameters } from '../agent/algorithm/hyperparameters.js';
import { EPSILON, type MemberState, replayStateOf } from '../agent/member/state.js';
import {
  DEFAULT_CAPACITY,
  DEFAULT_N_STEP,
  MAX_N_STEP,
  PrioritizedReplayBuffer,
  ReplayBuffer,
} from '../buffers/replay.js';
import { rowShapeOf, widthOf } from '../buffers/store.js';
import { count, parseOptions, z } from '../core/options.js';
import type { EnvLike } from '../env/build-env.js';
import type { HasSpaces } from '../env/space-data.js';
import { type Settings, type TrainingOptions, trainingSchema } from './options.js';
import { assertSuits, memorySchema, setNStep } from './replay-options.js';
import type { TrainingResult } from './run-state.js';
import { assertKind } from './start.js';
import { type Regime, train } from './train.js';

export interface OffPolicyOptions<Hp = Hyperparameters> extends TrainingOptions<Hp> {
  env: EnvLike;
  /** Shared by the population. What it already holds is learned from too. Default: a million transitions, or 1 GB if that is fewer. */
  memory?: ReplayBuffer;
  /** Each member's steps before its first update. An untrained member takes random actions until then. Default 0. */
  learningDelay?: number;
  /**
   * The chance of a random action starts at `epsStart` (1), and each episode multiplies it by `epsDecay` (0.995), down
   * to `epsEnd` (0.1). Algorithms that explore in another way take no random actions unless one of these is given.
   */
  epsStart?: number;
  epsEnd?: number;
  epsDecay?: number;
  /** Prioritised replay. Default: as `memory` is, or without one, only for RainbowDQN. */
  per?: boolean;
  /** Multi-step returns, or their length. Default: as the buffer says, or else `hp.nStep`. */
  nStep?: boolean | number;
  /** Gives the length of returns. One store serves both purposes, so beside `memory` or priorities it stays empty. */
  nStepMemory?: ReplayBuffer;
}

const OWNER = 'trainOffPolicy';
const DEFAULT_BYTES = 1e9;
const share = z.number().min(0).max(1).optional();

const schema = trainingSchema.extend({
  memory: memorySchema.optional(),
  learningDelay: z.int().min(0).default(0),
  epsStart: share,
  epsEnd: share,
  epsDecay: share,
  per: z.boolean().optional(),
  nStep: z
    .union([z.boolean(), count.max(MAX_N_STEP)], { error: 'must be true, false or a number of steps' })
    .optional(),
  nStepMemory: memorySchema.optional(),
});

type Options = z.output<typeof schema>;

/** A million transitions, or 1 GB if that is fewer. */
export function defaultCapacity(spaces: HasSpaces): number {
  return Math.min(DEFAULT_CAPACITY, Math.ceil(DEFAULT_BYTES / (4 * widthOf(rowShapeOf(spaces)))));
}

function memoryOf({ memory, nStepMemory, per, pop }: Options): ReplayBuffer {
  if (nStepMemory && nStepMemory.nStep === undefined)
    throw new TypeError(`${OWNER}: nStepMemory must be a MultiStepReplayBuffer`);
  const wanted = per ?? pop[0].algorithm.definition.prioritized;
  const capacity = nStepMemory?.capacity ?? defaultCapacity(pop[0]);
  const chosen =
    memory ??
    (wanted && nStepMemory?.alpha === undefined
      ? new PrioritizedReplayBuffer({ capacity })
      : (nStepMemory ?? new ReplayBuffer({ capacity })));
  if (per !== undefined && per !== (chosen.alpha !== undefined)) {
    throw new TypeError(`${OWNER}: per is ${per}, but memory is ${per ? 'not ' : ''}a PrioritizedReplayBuffer`);
  }
  if (
    nStepMemory &&
    nStepMemory !== chosen &&
    (nStepMemory.size > 0 || ![chosen.capacity, DEFAULT_CAPACITY].includes(nStepMemory.capacity))
  ) {
    throw new TypeError(
      `${OWNER}: multi-step returns are read from memory itself, so nStepMemory must be empty and have no capacity of its own`,
    );
  }
  return chosen;
}

/** The length of returns that the options and the buffers agree on, if any of them names one. */
function nStepOf({ nStep, memory, nStepMemory }: Options): number | undefined {
  const asked = [nStep === false ? 1 : nStep, memory?.nStep, nStepMemory?.nStep].filter(
    (value) => typeof value === 'number',
  );
  if (asked.some((value) => value !== asked[0])) {
    throw new TypeError(
      `${OWNER}: nStep, memory and nStepMemory disagree on the length of returns: ${asked.join(', ')}`,
    );
  }
  return asked[0];
}

export function epsilonOf({
  epsStart,
  epsEnd,
  epsDecay,
  pop,
}: Pick<Options, 'epsStart' | 'epsEnd' | 'epsDecay' | 'pop'>): typeof EPSILON {
  if (!pop[0].algorithm.definition.epsilonGreedy && (epsStart ?? epsEnd ?? epsDecay) === undefined)
    return { start: 0, end: 0, decay: 1 };
  const start = epsStart ?? EPSILON.start;
  const end = epsEnd ?? Math.min(start, EPSILON.end);
  if (end > start) throw new RangeError(`${OWNER}: epsEnd, ${end}, is above epsStart, ${start}`);
  return { start, end, decay: epsDecay ?? EPSILON.decay };
}

/** Checks the buffer and the schedule against the population. */
export function replayRegime(
  owner: string,
  options: Settings & { learningDelay: number },
  {
    memory,
    epsilon,
    nStepFor,
  }: { memory: ReplayBuffer; epsilon: typeof EPSILON; nStepFor?(state: MemberState): number | undefined },
): Regime['replay'] {
  const { pop, learningDelay, maxSteps } = options;
  if (learningDelay >= maxSteps)
    throw new RangeError(
      `${owner}: learningDelay, ${learningDelay}, leaves none of maxSteps, ${maxSteps}, to learn in`,
    );
  assertSuits(owner, memory, pop[0]);
  const rows = Math.min(options.evoSteps, maxSteps, memory.capacity);
  if (4 * rows * widthOf(memory.storeFor(rowShapeOf(pop[0]))) >= 2 ** 31) {
    throw new RangeError(
      `${owner}: a member's ${rows} transitions of one generation take over 2 GB, too much to pass between threads. Lower evoSteps`,
    );
  }
  const prepare = (state: MemberState): void => {
    setNStep(owner, state, nStepFor?.(state));
    Object.assign(replayStateOf(state), { epsilon: epsilon.start, annealed: 0 });
  };
  return { memory, settings: { learningDelay, epsEnd: epsilon.end, epsDecay: epsilon.decay }, prepare };
}

/** Trains and evolves a population of an off-policy algorithm, such as DQN or SAC, over one shared replay buffer. */
export async function trainOffPolicy<Hp>(given: OffPolicyOptions<Hp>): Promise<TrainingResult<Hp>> {
  const options = parseOptions(OWNER, schema, given);
  assertKind(OWNER, options.pop[0].algorithm);
  const [memory, nStep, epsilon] = [memoryOf(options), nStepOf(options), epsilonOf(options)];
  const nStepFor = ({ hp, search }: MemberState): number | undefined =>
    nStep ?? (options.nStep === true && hp.nStep === 1 && !search.nStep ? DEFAULT_N_STEP : undefined);
  return (await train(OWNER, options, {
    replay: replayRegime(OWNER, options, { memory, epsilon, nStepFor }),
  })) as TrainingResult<Hp>;
}
