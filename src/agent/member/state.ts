import { parseOptions, z } from '../../core/options.js';
import { stream } from '../../core/random.js';
import { type HasSpaces, type SpaceData, spaceFromData } from '../../env/space-data.js';
import { type Space, Tuple } from '../../env/spaces.js';
import { placedAgentsOf } from '../../env/team.js';
import type { CustomNetwork } from '../../nn/custom.js';
import {
  createNetwork,
  type NetSettings,
  type NetworkSpec,
  type NetworkState,
  networkSpecSchema,
} from '../../nn/network.js';
import { type Definition, networksNamed } from '../algorithm/definition.js';
import type { Hyperparameters } from '../algorithm/hyperparameters.js';
import type { BaseState } from './member.js';
import { createObservationStats, createRewardStats, type ObservationStats, type RewardStats } from './normalizers.js';

/** The position in its schedules of a member that learns from replay. */
export interface ReplayState {
  updates: number;
  /** The probability of a random action while exploring. */
  epsilon: number;
  /** How far prioritised replay's beta has been annealed, from 0 at its initial value to 1 when beta is 1. */
  annealed: number;
}

/** How a member that was given its policy starts to learn. */
interface WarmUp {
  /** The networks that reach their full learning rate only after `updates`. */
  networks: string[];
  updates: number;
  /** Those networks as they were given, if the algorithm's losses read them. */
  anchors?: Record<string, Pick<NetworkState, 'architecture' | 'weights'>>;
}

/** The whole state of an `Agent`, as plain data. Cloning, mutating, saving and sending to a thread all work on this. */
export interface MemberState extends BaseState {
  observationSpace: SpaceData;
  actionSpace: SpaceData;
  net: NetSettings;
  networks: Record<string, NetworkState>;
  observationStats?: ObservationStats;
  rewardStats?: RewardStats;
  replay?: ReplayState;
  /** Set if the member was given its policy. */
  warmUp?: WarmUp;
  /** The episodes that were unfinished at the end of the last generation, if the environment can save them. */
  episodes?: unknown;
  /** The LSTM states that belong to `episodes`. */
  memory?: Record<string, Float32Array>;
  /** If observations are frame stacks: the number of frames, and the space of one frame. */
  frames?: { count: number; space: SpaceData };
}

/** The fields of a member's state that training changes. */
export type LearnedState = Pick<MemberState, 'networks' | 'observationStats' | 'rewardStats' | 'replay'>;

export const EPSILON = { start: 1, end: 0.1, decay: 0.995 };

export function replayStateOf({ replay, algorithm }: MemberState): ReplayState {
  if (!replay) throw new TypeError(`${algorithm} does not learn from replay`);
  return replay;
}

export function isUntrained({ networks, warmUp }: MemberState): boolean {
  return !warmUp && Object.values(networks).every((network) => network.updates === 0);
}

/** The share of a warm-up for which the policy stays as it is, while the critic and Adam's moments settle. */
const HELD_SHARE = 0.2;

/** What the learning rate of a network that warms up is multiplied by: 0 at first, and then rising linearly to 1. */
export function warmUpFactor({ warmUp, networks }: MemberState, name: string): number {
  if (!warmUp?.updates) return 1;
  return Math.min(1, Math.max(0, (networks[name].updates / warmUp.updates - HELD_SHARE) / (1 - HELD_SHARE)));
}

/** How many lengths of the warm-up it takes, after the warm-up, for the pull towards the given policy to fade. */
const ANCHOR_FADE = 2;

/** The weight of the pull towards the given policy: 1 during the warm-up, and then falling linearly to 0. */
export function anchorWeight({ warmUp, replay }: MemberState): number {
  if (!warmUp?.updates) return 0;
  return Math.min(1, Math.max(0, 1 - ((replay?.updates ?? 0) / warmUp.updates - 1) / ANCHOR_FADE));
}

/** The least factor among a member's networks. It is 1 unless the member is warming up. */
export function warmUpProgress(state: MemberState): number {
  return state.warmUp?.networks.reduce((least, name) => Math.min(least, warmUpFactor(state, name)), 1) ?? 1;
}

/** Whether a member's policy is held or anchored. Other statistics would change what the given networks do. */
export function holdsNormalizer(state: MemberState): boolean {
  return state.warmUp?.anchors ? anchorWeight(state) > 0 : warmUpProgress(state) === 0;
}

export function spacesOf(state: Pick<MemberState, 'observationSpace' | 'actionSpace'>): HasSpaces {
  return { observationSpace: spaceFromData(state.observationSpace), actionSpace: spaceFromData(state.actionSpace) };
}

const specsSchema = z.record(
  z.string().regex(/^\w+(\/.+)?$/s),
  networkSpecSchema.refine(({ outputs, free }) => outputs + free.length > 0, {
    error: 'needs outputs or free parameters',
  }),
);

/** The networks that an algorithm asks for, checked against its losses. */
export function networkSpecs(
  definition: Definition,
  spaces: HasSpaces,
  hp: Hyperparameters,
): Record<string, Required<NetworkSpec>> {
  const { observationSpace, actionSpace } = spaces;
  const agents = definition.multiAgent && placedAgentsOf(spaces)?.map(({ at: _, ...agent }) => agent);
  const specs = parseOptions(
    `${definition.name}.networks()`,
    specsSchema,
    definition.networks(agents ? { agents, hp } : { observationSpace, actionSpace, hp }),
  );
  for (const [name, { trains = [], moves = [] }] of Object.entries(definition.losses)) {
    const unknown = [...trains, ...moves].find((network) => networksNamed([network], specs).length === 0);
    if (unknown)
      throw new TypeError(
        `${definition.name}: losses.${name} names "${unknown}", but the networks are ${Object.keys(specs).join(', ')}`,
      );
  }
  if (definition.kind === 'on-policy' && Object.values(specs).some((spec) => spec.target || spec.noise > 0)) {
    throw new TypeError(`${definition.name}: target and noisy networks do not apply to an on-policy algorithm`);
  }
  return specs;
}

/** The space of a network's input: the observation space or, in a team, the spaces of the agents that it `observes`. */
export function observedSpace(
  definition: Definition,
  spaces: HasSpaces,
  name: string,
  { observes, outputs }: Required<NetworkSpec>,
): Space {
  const team = (definition.multiAgent && placedAgentsOf(spaces)) || [];
  const observed = observes.flatMap((id) => team.find((agent) => agent.id === id)?.observationSpace ?? []);
  if (observed.length < observes.length || (team.length > 0 && outputs > 0 && observed.length === 0))
    throw new TypeError(
      `${definition.name}: the network "${name}" observes [${observes}], but the agents are [${team.map(({ id }) => id)}]`,
    );
  return observed.length > 1 ? new Tuple(observed) : (observed[0] ?? spaces.observationSpace);
}

/** The networks and normalisers of a member that has learned nothing yet. */
export function untrainedState(
  definition: Definition,
  member: Omit<MemberState, keyof LearnedState>,
  custom: CustomNetwork | undefined,
): LearnedState {
  const spaces = spacesOf(member);
  const recurrent = definition.kind === 'on-policy' && member.hp.recurrent === true;
  const networks = Object.entries(networkSpecs(definition, spaces, member.hp)).map(([name, spec]) => {
    if (custom && (recurrent || spec.noise > 0))
      throw new TypeError(
        `A custom network can't have ${recurrent ? 'an LSTM. Leave hp.recurrent off' : `the noisy layers of ${definition.name}`}`,
      );
    const options = { name, spec, space: observedSpace(definition, spaces, name, spec), recurrent, custom };
    return [name, createNetwork(options, member.net, stream(member.seed, 'weights', member.id, name))];
  });
  return {
    networks: Object.fromEntries(networks),
    observationStats: member.hp.normalizeObservations
      ? createObservationStats(spaces.observationSpace.size, placedAgentsOf(spaces)?.length)
      : undefined,
    rewardStats: member.hp.normalizeRewards ? createRewardStats() : undefined,
    replay:
      definition.kind === 'on-policy'
        ? undefined
        : { updates: 0, epsilon: definition.epsilonGreedy ? EPSILON.end : 0, annealed: 0 },
  };
}

export function allFinite(values: Float32Array): boolean {
  // Zero times anything non-finite is NaN, and the loop needs no branch.
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i] * 0;
  return total === 0;
}

/** A member's loss, weights or actions turned NaN or infinite. */
export class DivergenceError extends Error {
  override readonly name = 'DivergenceError';
}

export function assertFiniteWeights(state: MemberState): void {
  for (const [name, network] of Object.entries(state.networks)) {
    if (!allFinite(network.weights)) throw new DivergenceError(`the weights of its ${name} network are not finite`);
  }
}
