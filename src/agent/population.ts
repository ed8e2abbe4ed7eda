import { isDeepStrictEqual } from 'node:util';
import { isModuleRef, type ModuleRef } from '../core/modules.js';
import { count, matching, parseOptions, seedSchema, z } from '../core/options.js';
import { freshSeed, stream } from '../core/random.js';
import { foldName } from '../core/text.js';
import { asVectorEnv, type EnvFactory, type EnvLike, needsBuilding, usingEnv } from '../env/build-env.js';
import type { Env } from '../env/env.js';
import { type HasSpaces, spaceToData } from '../env/space-data.js';
import type { VectorEnv } from '../env/vector-env.js';
import { type NetOptions, netSchema, resolveNet } from '../nn/network.js';
import { Agent, type AlgorithmSource } from './agent.js';
import { type Algorithm, isAlgorithm, spreadRate } from './algorithm.js';
import { notAnAlgorithm, resolveAlgorithm } from './algorithm-source.js';
import {
  clampToRange,
  type Hyperparameters,
  isTunable,
  type NumberHyperparameter,
  parseHyperparameters,
  parseRanges,
  type SearchRange,
  sampleValue,
} from './hyperparameters.js';
import { networkSpecs, spacesOf, untrained } from './member.js';

export interface PopulationOptions<Hp = Hyperparameters, E = VectorEnv | Env> {
  /** Gives the spaces. */
  env: E;
  /** Default 4. */
  size?: number;
  /** Decides the first weights, and is the default seed of training. Default: a fresh one. */
  seed?: number;
  /** Member 0 starts from these. One that has no range in `search` is the same for all members, and stays so. */
  hp?: Partial<Hp> & { lr?: number };
  net?: NetOptions;
  /** Ranges to tune in, over the algorithm's default ones. `false` tunes nothing. */
  search?: { [Name in keyof Hp | 'lr']?: SearchRange } | false;
}

const OWNER = 'createPopulation';

const schema = z.strictObject({
  env: matching('an environment', (value) => value !== undefined),
  size: count.max(4096).default(4),
  seed: seedSchema.optional(),
  hp: z.unknown().default({}),
  net: netSchema.default({}),
  search: z.unknown().default({}),
});

function assertInRange(owner: string, option: string, name: string, value: number, range: SearchRange): void {
  if (clampToRange(value, range) !== value) {
    throw new RangeError(
      `${owner}: ${option}.${name} is ${value}, outside its search range of ${range.min} to ${range.max}`,
    );
  }
}

const SUITED = {
  Discrete: 'PPO, DQN, RainbowDQN or, offline, CQN',
  Box: 'PPO, SAC, TD3, DDPG or, offline, TD3BC',
  MultiDiscrete: 'PPO',
  MultiBinary: 'PPO',
};

function build(source: AlgorithmSource, spaces: HasSpaces, options: z.output<typeof schema>): Agent[] {
  const { name, definition, hyperparameters, defaults } = source.algorithm;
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
  const given = parseHyperparameters(OWNER, 'hp', hyperparameters, spreadRate(definition, options.hp));
  const ranges =
    options.search === false ? {} : parseRanges(OWNER, hyperparameters, spreadRate(definition, options.search));
  const first = { ...defaults, ...given };
  const search: Record<string, SearchRange> = {};
  for (const [key, entry] of Object.entries(hyperparameters)) {
    if (!isTunable(entry) || options.search === false) continue;
    const range = ranges[key] ?? (key in given ? undefined : entry.search);
    if (!range) continue;
    if (key in given) assertInRange(OWNER, 'hp', key, given[key] as number, range);
    first[key] = clampToRange(first[key] as number, range);
    search[key] = range;
  }

  const seed = options.seed ?? freshSeed();
  const net = resolveNet(options.net, definition.net);
  return Array.from({ length: options.size }, (_, id) => {
    const hp = { ...first };
    for (const [key, range] of id === 0 ? [] : Object.entries(search)) {
      hp[key] = sampleValue(hyperparameters[key] as NumberHyperparameter, range, stream(seed, 'hp', id, key));
    }
    const member = structuredClone({
      algorithm: name,
      seed,
      id,
      parent: null,
      copied: false,
      mutation: 'none',
      fitnesses: [],
      steps: 0,
      random: stream(seed, 'member', id).getState(),
      observationSpace: spaceToData(spaces.observationSpace),
      actionSpace: spaceToData(spaces.actionSpace),
      hp,
      chosen: { hp: Object.keys(given), search: Object.keys(ranges) },
      search,
      net,
    });
    return new Agent(source, { ...member, ...untrained(definition, member) });
  });
}

type HpOf<A> = A extends Algorithm<infer Hp> ? Hp : never;

/** Makes the members of a population. Where a module has to be loaded or a factory run, the result is a promise. */
export function createPopulation<A extends Algorithm<unknown>>(
  algorithm: A,
  options: PopulationOptions<HpOf<A>>,
): Agent<HpOf<A>>[];
export function createPopulation<A extends Algorithm<unknown>>(
  algorithm: A,
  options: PopulationOptions<HpOf<A>, ModuleRef | EnvFactory>,
): Promise<Agent<HpOf<A>>[]>;
export function createPopulation(
  algorithm: ModuleRef,
  options: PopulationOptions<Hyperparameters, EnvLike>,
): Promise<Agent[]>;
export function createPopulation(algorithm: Algorithm | ModuleRef, given: unknown): Agent[] | Promise<Agent[]> {
  if (!isAlgorithm(algorithm) && !isModuleRef(algorithm)) throw notAnAlgorithm(OWNER, algorithm);
  const options = parseOptions(OWNER, schema, given);
  if (isAlgorithm(algorithm) && !needsBuilding(options.env))
    return build({ algorithm }, asVectorEnv(OWNER, options.env), options);
  return resolveAlgorithm(OWNER, algorithm).then((source) =>
    usingEnv(OWNER, options.env, (env) => build(source, env, options)),
  );
}

/**
 * A copy of a member with `initHp` in place of the defaults of the hyperparameters that `hp` left unset. Keys may be in
 * any case, as in AgileRL's `BATCH_SIZE`, and those that name no hyperparameter are passed over.
 */
export function withDefaults(owner: string, agent: Agent, initHp: Record<string, unknown>): Agent {
  const { definition, hyperparameters } = agent.algorithm;
  const names = new Map(['lr', ...Object.keys(hyperparameters)].map((name) => [foldName(name), name]));
  const known = Object.entries(initHp).flatMap(([key, value]) => {
    const name = names.get(foldName(key));
    return name && value !== null ? [[name, value]] : [];
  });
  const state = structuredClone(agent.state);
  const isNew = Object.values(state.networks).every((network) => network.updates === 0);
  for (const [name, value] of Object.entries(
    parseHyperparameters(owner, 'initHp', hyperparameters, spreadRate(definition, Object.fromEntries(known))),
  )) {
    if (state.chosen.hp.includes(name)) continue;
    const range = state.search[name];
    if (range) {
      if (state.chosen.search.includes(name)) assertInRange(owner, 'initHp', name, value as number, range);
      if (Number.isFinite(value))
        state.search[name] = {
          ...range,
          min: Math.min(range.min, value as number),
          max: Math.max(range.max, value as number),
        };
      // The other members sampled their values, and evolution has had its say in a trained one.
      if (state.id !== 0 || !isNew) continue;
    }
    state.hp[name] = value;
  }

  const shape = (hp: Hyperparameters): unknown => [
    networkSpecs(definition, spacesOf(state), hp),
    Object.keys(hp)
      .filter((name) => !isTunable(hyperparameters[name]))
      .map((name) => hp[name]),
  ];
  if (isDeepStrictEqual(shape(state.hp), shape(agent.state.hp))) return new Agent(agent.source, state);
  if (!isNew) throw new TypeError(`${owner}: initHp changes a setting that is fixed once a member has learned`);
  return new Agent(agent.source, { ...state, ...untrained(definition, state) });
}
