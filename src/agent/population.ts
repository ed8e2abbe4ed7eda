import { deepEqual } from '../core/equal.js';
import { isRecord, matching, parseOptions, whole, z } from '../core/options.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import type { OfflineData } from '../data/types.js';
import { asVectorEnv, needsBuilding, usingEnv } from '../env/build-env.js';
import type { Env, ParallelEnv } from '../env/env.js';
import { rivalSpacesOf } from '../env/rivals.js';
import { assertSameSpaces, type HasSpaces, spaceToData } from '../env/space-data.js';
import { isSpace, leavesOf } from '../env/spaces.js';
import { placedAgentsOf } from '../env/team.js';
import type { TurnEnv } from '../env/turn-env.js';
import type { VectorEnv } from '../env/vector-env.js';
import type { CustomNetwork } from '../nn/custom.js';
import { hasBothOrders, imagesIn, looksChannelsLast } from '../nn/images.js';
import { type NetOptions, netSchema, resolveNet } from '../nn/network.js';
import { Agent, type AgentCode, agentSchema } from './agent.js';
import type { Algorithm } from './algorithm/definition.js';
import { fixedValues, type Hyperparameters } from './algorithm/hyperparameters.js';
import { forGames } from './member/game-defaults.js';
import {
  applyDefaults,
  type InitialMemberOptions,
  initialMembers,
  initialMembersSchema,
} from './member/initial-members.js';
import type { BaseState } from './member/member.js';
import { resolveNetwork } from './member/network-source.js';
import { assertPopulationFits } from './member/population-size.js';
import {
  isUntrained,
  type LearnedState,
  type MemberState,
  networkSpecs,
  spacesOf,
  untrainedState,
} from './member/state.js';
import { forWarmStart, inheritedNet, startFrom } from './member/transfer.js';

export interface PopulationOptions<
  Hp = Hyperparameters,
  E = VectorEnv | Env | ParallelEnv | TurnEnv | HasSpaces | OfflineData,
  N = CustomNetwork,
> extends InitialMemberOptions<Hp> {
  /** The environment whose observation and action spaces the members are built for, or a dataset that names them. */
  env: E;
  /** An agent of the same or a related algorithm, whose networks and normalisers every member starts from. */
  from?: Agent<unknown>;
  /** With `from`: the updates after which the policy learns at its full rate. Default 320 on-policy, or else 10,000. */
  warmUp?: number;
  /** The networks' layers, and the limits within which they mutate. */
  net?: NetOptions;
  /** Your own network, in place of `net`. */
  network?: N;
  /**
   * Whether images are [H, W, C]. Unlike the training functions' `swapChannels`, this is not checked against their
   * shape.
   */
  swapChannels?: boolean;
}

const OWNER = 'createPopulation';

const schema = initialMembersSchema.extend({
  env: matching('an environment', (value) => value !== undefined),
  from: agentSchema.optional(),
  warmUp: whole.optional(),
  net: netSchema.optional(),
  network: z.unknown().optional(),
  swapChannels: z.boolean().optional(),
});

/** The built-in algorithms to suggest for each kind of action space. */
const SUGGESTED_ALGORITHMS = {
  Discrete: 'PPO, DQN, RainbowDQN or, offline, CQN',
  Box: 'PPO, SAC, TD3, DDPG or, offline, TD3BC',
  MultiDiscrete: 'PPO',
  MultiBinary: 'PPO',
  Dict: 'PPO',
  Tuple: 'PPO',
};

function assertSupportsEnv({ name, definition }: Algorithm, env: VectorEnv, spaces: HasSpaces): void {
  const team = placedAgentsOf(spaces);
  if (Boolean(definition.multiAgent) !== (team !== undefined)) {
    const [kind, advice] = team
      ? ['has several agents', 'MADDPG, MATD3 or IPPO']
      : ['has one agent', 'a ParallelEnv, or a single-agent algorithm'];
    throw new TypeError(
      `${OWNER}: ${name} is a ${team ? 'single' : 'multi'}-agent algorithm, but ${env.name} ${kind}. Use ${advice}`,
    );
  }
  const mismatched = (team ?? [spaces]).find(({ actionSpace }) =>
    [actionSpace, ...leavesOf(actionSpace)].some(({ kind }) => !definition.actionSpaces.includes(kind)),
  )?.actionSpace;
  if (!mismatched) return;
  const advice = `Use ${team ? 'IPPO' : SUGGESTED_ALGORITHMS[mismatched.kind]}`;
  throw new TypeError(
    `${OWNER}: ${name} handles ${definition.actionSpaces.join(', ')} actions, but the environment has ${mismatched}. ${advice}`,
  );
}

/** Throws for an option that would have no effect on this population. */
function assertOptionsApply(
  { net, network, swapChannels, from, warmUp }: z.output<typeof schema>,
  env: VectorEnv,
  { hp, chosen }: BaseState,
): void {
  const hasImages = imagesIn(env.observationSpace, { stacked: env.frames !== undefined }).length > 0;
  const unused = {
    'warmUp needs from': warmUp !== undefined && !from,
    'net does not apply beside network': net && (network || from?.source.network),
    'network is given, but from has no custom network': network && from && !from.source.network,
    [`net.cnn applies to images, and ${env.observationSpace} has none`]: net?.cnn && !hasImages,
    'swapChannels applies only to images that go through a CNN of net':
      swapChannels && (network || net?.cnn === null || !hasImages),
    'net.lstm and hp.maxSeqLen need hp.recurrent, which on-policy algorithms have':
      !hp.recurrent && (net?.lstm || chosen.hp.includes('maxSeqLen')),
  };
  const [reason] = Object.entries(unused).find(([, applies]) => applies) ?? [];
  if (reason) throw new TypeError(`${OWNER}: ${reason}`);
}

function build(source: AgentCode, env: VectorEnv, options: z.output<typeof schema>): Agent[] {
  // A single-agent algorithm is made for one of a ParallelEnv's rivals, and can then train by self-play.
  const rival = source.algorithm.definition.multiAgent ? undefined : rivalSpacesOf(env);
  const spaces = rival ?? env;
  const { from, warmUp } = options;
  const usual = rival || env.players ? forGames(source.algorithm, spaces.observationSpace) : source.algorithm;
  const algorithm = from ? forWarmStart(usual, from) : usual;
  const { definition } = algorithm;
  assertSupportsEnv(algorithm, env, spaces);
  if (from) assertSameSpaces('the agent in from', from, env.name, spaces);
  const baseStates = initialMembers(algorithm, options);
  assertOptionsApply(options, env, baseStates[0]);
  const shared = {
    observationSpace: spaceToData(spaces.observationSpace),
    actionSpace: spaceToData(spaces.actionSpace),
    net: from
      ? inheritedNet(from, options.net, options.swapChannels)
      : {
          ...resolveNet(options.net ?? {}, definition.net),
          swapChannels: options.swapChannels,
          stacked: env.frames && true,
        },
    frames: env.frames ? { count: env.frames.count, space: spaceToData(env.frames.space) } : from?.state.frames,
  };
  assertPopulationFits(OWNER, definition, { ...baseStates[0], ...shared }, baseStates.length);
  return baseStates.map((baseState) => {
    const member = { ...baseState, ...structuredClone(shared) };
    const state: MemberState = { ...member, ...untrainedState(definition, member, source.network?.code) };
    if (from) startFrom(source, state, from, warmUp);
    return new Agent(source, state);
  });
}

/** A dataset, or anything else that has spaces but can't be played, with the fields that `build` reads. */
function spacesAlone(env: unknown): VectorEnv | undefined {
  if (!isRecord(env) || 'step' in env || 'reset' in env) return undefined;
  const { observationSpace, actionSpace } = env;
  if (isSpace(observationSpace) && isSpace(actionSpace))
    return { name: 'env', observationSpace, actionSpace } as VectorEnv;
  if (!('observations' in env)) return undefined;
  throw new TypeError(`${OWNER}: the dataset does not name its spaces. Give env: { observationSpace, actionSpace }`);
}

/**
 * @internal Creates the members of a population that acts in an environment. Returns a promise only if the environment
 * has to be built or a custom network has to be loaded.
 */
export function createAgents(source: AgentCode, given: unknown): MaybePromise<Agent[]> {
  const options = parseOptions(OWNER, schema, given);
  const network = resolveNetwork(OWNER, options.network) ?? options.from?.source.network;
  const spaces = spacesAlone(options.env);
  if (!isPromise(network) && !needsBuilding(options.env))
    return build({ ...source, network }, spaces ?? asVectorEnv(OWNER, options.env), options);
  return Promise.resolve(network).then((loaded) =>
    spaces
      ? build({ ...source, network: loaded }, spaces, options)
      : usingEnv(OWNER, options.env, (env) => build({ ...source, network: loaded }, env, options)),
  );
}

/**
 * @internal Returns the agent with the channel order that a training function's `swapChannels` asks for. Throws if the
 * shape of an image suggests the other order, unless `createPopulation` was given the order explicitly, or the
 * observation has images of both orders.
 */
export function withChannelOrder(owner: string, agent: Agent, swapChannels: boolean | undefined): Agent {
  const { state, source } = agent;
  const orders = ({ networks }: LearnedState): boolean[] =>
    Object.values(networks).flatMap(
      ({ architecture }) => architecture.encoder?.images.map((image) => image.channelsLast) ?? [],
    );
  if (orders(state).length === 0) {
    if (swapChannels) throw new TypeError(`${owner}: swapChannels applies only to images that go through a CNN of net`);
    return agent;
  }
  const explicit = state.net.swapChannels;
  if (explicit !== undefined && (swapChannels ?? explicit) === explicit) return agent;
  const wanted = swapChannels ?? false;
  const mismatched = imagesIn(agent.observationSpace, state.net).find(
    (image) => looksChannelsLast(image, state.net) === !wanted,
  );
  if (mismatched && !hasBothOrders(agent.observationSpace, state.net)) {
    throw new TypeError(
      `${owner}: an image has the shape [${mismatched.shape.join(', ')}], which looks like ${wanted ? '[C, H, W]' : '[H, W, C]'}. Set swapChannels: ${!wanted}. If it is not, give swapChannels: ${wanted} to createPopulation`,
    );
  }
  const member = { ...state, net: { ...state.net, swapChannels: wanted } };
  const rebuilt = untrainedState(source.algorithm.definition, member, undefined);
  if (deepEqual(orders(rebuilt), orders(state))) return agent.copy(member);
  if (!isUntrained(state))
    throw new TypeError(`${owner}: swapChannels is ${wanted}, but the members have learned with the other order`);
  return agent.copy({ ...member, ...rebuilt });
}

/** @internal A copy of a member with `initHp` applied, and new networks if that changes their shapes. */
export function withDefaults(owner: string, agent: Agent, initHp: Record<string, unknown>): Agent {
  const { definition, hyperparameters } = agent.algorithm;
  const state = structuredClone(agent.state);
  const isNew = isUntrained(state);
  applyDefaults(owner, state, agent.algorithm, initHp, isNew || (state.warmUp !== undefined && state.steps === 0));

  const shape = (hp: Hyperparameters): unknown => [
    networkSpecs(definition, spacesOf(state), hp),
    fixedValues(hyperparameters, hp),
  ];
  if (deepEqual(shape(state.hp), shape(agent.state.hp))) return new Agent(agent.source, state);
  if (!isNew) throw new TypeError(`${owner}: initHp changes a setting that is fixed once a member has learned`);
  return new Agent(agent.source, { ...state, ...untrainedState(definition, state, agent.source.network?.code) });
}
