import { isDeepStrictEqual } from 'node:util';
import { matching, parseOptions, type z } from '../core/options.js';
import { asVectorEnv, needsBuilding, usingEnv } from '../env/build-env.js';
import type { Env } from '../env/env.js';
import { type HasSpaces, spaceToData } from '../env/space-data.js';
import type { VectorEnv } from '../env/vector-env.js';
import { type NetOptions, netSchema, resolveNet } from '../nn/network.js';
import { Agent, type AlgorithmSource } from './agent.js';
import { applyDefaults, type FounderOptions, founders, foundersSchema } from './founders.js';
import { fixedValues, type Hyperparameters } from './hyperparameters.js';
import { networkSpecs, spacesOf, untrained } from './member.js';

export interface PopulationOptions<Hp = Hyperparameters, E = VectorEnv | Env> extends FounderOptions<Hp> {
  /** Gives the spaces. */
  env: E;
  net?: NetOptions;
}

const OWNER = 'createPopulation';

const schema = foundersSchema.extend({
  env: matching('an environment', (value) => value !== undefined),
  net: netSchema.default({}),
});

const SUITED = {
  Discrete: 'PPO, DQN, RainbowDQN or, offline, CQN',
  Box: 'PPO, SAC, TD3, DDPG or, offline, TD3BC',
  MultiDiscrete: 'PPO',
  MultiBinary: 'PPO',
};

function build(source: AlgorithmSource, spaces: HasSpaces, options: z.output<typeof schema>): Agent[] {
  const { name, definition } = source.algorithm;
  if (!definition.actionSpaces.includes(spaces.actionSpace.kind)) {
    const { kind } = spaces.actionSpace;
    const advice =
      kind === 'Dict' || kind === 'Tuple'
        ? 'Join its parts into one Box or MultiDiscrete space'
        : `Use ${SUITED[kind]}`;
    throw new TypeError(
      `${OWNER}: ${name} handles ${definition.actionSpaces.join(', ')} actions, but the environment has ${spaces.actionSpace}. ${advice}`,
    );
  }
  const shared = {
    observationSpace: spaceToData(spaces.observationSpace),
    actionSpace: spaceToData(spaces.actionSpace),
    net: resolveNet(options.net, definition.net),
  };
  return founders(source.algorithm, options).map((lineage) => {
    const member = { ...lineage, ...structuredClone(shared) };
    return new Agent(source, { ...member, ...untrained(definition, member) });
  });
}

/** The members of a population that acts in an environment. A promise if the environment has to be built. */
export function createAgents(source: AlgorithmSource, given: unknown): Agent[] | Promise<Agent[]> {
  const options = parseOptions(OWNER, schema, given);
  if (!needsBuilding(options.env)) return build(source, asVectorEnv(OWNER, options.env), options);
  return usingEnv(OWNER, options.env, (env) => build(source, env, options));
}

/** A copy of a member with `initHp` applied, and new networks if that changes their shapes. */
export function withDefaults(owner: string, agent: Agent, initHp: Record<string, unknown>): Agent {
  const { definition, hyperparameters } = agent.algorithm;
  const state = structuredClone(agent.state);
  const isNew = Object.values(state.networks).every((network) => network.updates === 0);
  applyDefaults(owner, state, agent.algorithm, initHp, isNew);

  const shape = (hp: Hyperparameters): unknown => [
    networkSpecs(definition, spacesOf(state), hp),
    fixedValues(hyperparameters, hp),
  ];
  if (isDeepStrictEqual(shape(state.hp), shape(agent.state.hp))) return new Agent(agent.source, state);
  if (!isNew) throw new TypeError(`${owner}: initHp changes a setting that is fixed once a member has learned`);
  return new Agent(agent.source, { ...state, ...untrained(definition, state) });
}
