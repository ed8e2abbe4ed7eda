import type { AlgorithmBase } from '../agent/algorithm/definition.js';
import { isLlmKind } from '../agent/algorithm/llm-definition.js';
import { type Member, populationSchema } from '../agent/member/member.js';
import type { MemberState } from '../agent/member/state.js';
import { count, parseOptions, z } from '../core/options.js';
import { type Random, stream } from '../core/random.js';
import { sum } from '../core/statistics.js';
import { mutateActivation, mutateArchitecture, mutateHyperparameter, mutateParameters, resample } from './mutators.js';
import { flatFor, RESTART, stalledFor } from './stall.js';
import { type EvolutionContext, type GenerationRecord, isElite, nextId } from './strategy.js';

/**
 * The first six options are weights: each member draws one kind of mutation, with a probability in proportion to them.
 * A custom network has no architecture or activation mutations. Language models have no parameter mutations either, and
 * their defaults are 0.4 for `none` and 0.6 for `hyperparameters`.
 */
export interface MutationOptions {
  /** Leave the member unchanged. Default 0. */
  none?: number;
  /** Widen, narrow, deepen or shorten the networks. Default 0.1, or 0 where members share. */
  architecture?: number;
  /** Add noise to a tenth of the weights. Default 0.05, or 0 where members share. */
  parameters?: number;
  /** Switch the activation function. Default 0. */
  activation?: number;
  /** Move one searched hyperparameter by a small factor. Default 0.05. */
  hyperparameters?: number;
  /** Move all the searched hyperparameters, and draw some afresh. Default 0.8, or 0 if `hyperparameters` is given. */
  resample?: number;
  /** The chance that a `resample` draws a hyperparameter afresh. Default 0.25, and more at first where members share. */
  resampleRate?: number;
  /**
   * The standard deviation by which a `resample` moves the other hyperparameters, as a share of each range. Default
   * 0.1.
   */
  resampleSd?: number;
  /**
   * After this many generations without progress, the search restarts: each member's mutation is to draw all its
   * searched hyperparameters afresh. Default 2, or `Infinity` where `resample` is 0.
   */
  patience?: number;
  /** The chance that an architecture mutation changes the depth and not a width. Default 0.2. */
  newLayer?: number;
  /** The noise of a parameter mutation, relative to the size of the layer's weights. Default 0.1. */
  sd?: number;
  /** Also mutate the member that elitism kept. Default false. */
  mutateElite?: boolean;
}

const NETWORK_KINDS = ['architecture', 'parameters', 'activation'] as const;
const KINDS = ['none', ...NETWORK_KINDS, 'hyperparameters', 'resample'] as const;
/** Where members share, `resampleRate` starts this many times as high, and falls to its value by this generation. */
const EARLY_GENERATIONS = 4;
const LLM_DEFAULTS = { none: 0.4, hyperparameters: 0.6 };

const weight = z.number().min(0);
const optionsSchema = z
  .strictObject({
    none: weight.default(0),
    architecture: weight.default(0.1),
    parameters: weight.default(0.05),
    activation: weight.default(0),
    hyperparameters: weight.optional(),
    resample: weight.optional(),
    resampleRate: weight.max(1).default(0.25),
    resampleSd: weight.default(0.1),
    patience: z.union([count, z.literal(Infinity)], { error: 'must be a whole number from 1, or Infinity' }).optional(),
    newLayer: weight.max(1).default(0.2),
    sd: weight.default(0.1),
    mutateElite: z.boolean().default(false),
  })
  .transform((options) => {
    // An explicit `hyperparameters` weight turns resampling off, so AgileRL's weights keep their meaning.
    const { hyperparameters = 0.05, resample = options.hyperparameters === undefined ? 0.8 : 0 } = options;
    return { ...options, hyperparameters, resample, patience: options.patience ?? (resample > 0 ? 2 : Infinity) };
  })
  .refine((options) => KINDS.some((kind) => options[kind] > 0), {
    error: `must give one of ${KINDS.join(', ')} a weight above 0`,
  });

/** Gives each member one mutation, of a kind drawn at random. */
export class Mutations {
  readonly options: Readonly<Required<MutationOptions>>;
  private readonly given: MutationOptions;
  private isSharing = false;
  private calls = 0;

  constructor(options: MutationOptions = {}) {
    this.options = Object.freeze(parseOptions('Mutations', optionsSchema, options));
    this.given = { ...options };
  }

  /** @internal These mutations with the defaults of members that share, whose generations are short and noisy. */
  forSharing(): Mutations {
    if (this.constructor !== Mutations) return this;
    const { architecture = 0, parameters = 0 } = this.given;
    const hasOthers = KINDS.some((kind) => kind !== 'architecture' && kind !== 'parameters' && this.options[kind] > 0);
    const mutations = new Mutations(hasOthers ? { ...this.given, architecture, parameters } : this.given);
    mutations.isSharing = true;
    return mutations;
  }

  /**
   * @internal The options as they apply to a member. Throws if they ask for a kind of mutation that the member can't
   * have.
   */
  optionsFor({
    algorithm,
    source,
  }: {
    algorithm: Pick<AlgorithmBase, 'name' | 'kind'>;
    source: object;
  }): Readonly<Required<MutationOptions>> {
    const isLlm = isLlmKind(algorithm.kind);
    if (!isLlm && !Reflect.get(source, 'network')) return this.options;
    const unsupported = NETWORK_KINDS.filter((kind) => isLlm || kind !== 'parameters');
    const asked = unsupported.find((kind) => this.given[kind]);
    if (asked) {
      throw new TypeError(
        `Mutations: ${isLlm ? `${algorithm.name} members mutate only` : 'a custom network mutates only parameters and'} hyperparameters, but ${asked} is ${this.given[asked]}. Leave it out, or set it to 0`,
      );
    }
    const given = Object.entries(this.given).filter(([, value]) => value !== undefined);
    const absent = unsupported.map((kind) => [kind, 0]);
    const options = { ...(isLlm && LLM_DEFAULTS), ...Object.fromEntries([...given, ...absent]) };
    return parseOptions('Mutations', optionsSchema, options);
  }

  /** Returns a new population, and leaves the given one unchanged. */
  mutate<A extends Member<unknown>>(population: readonly A[], context?: EvolutionContext): A[] {
    parseOptions('mutate', z.object({ population: populationSchema }), { population });
    const random = context?.random ?? stream(population[0].state.seed, 'mutate', nextId(population), this.calls++);
    return population.map((agent, slot) => {
      const copy = agent.copy(agent.state);
      const { state } = copy;
      const isSkipped = agent.skipsMutation || (isElite(agent, slot) && !this.options.mutateElite);
      state.mutation = (isSkipped ? undefined : this.apply(copy, context?.history ?? [], random)) ?? 'none';
      // An agent is bound to the architecture and hyperparameters that it was constructed with, so construct a new one.
      return agent.copy(state);
    });
  }

  private apply(member: Member<unknown>, history: readonly GenerationRecord[], random: Random): string | undefined {
    const options = this.optionsFor(member);
    const stalled = this.isSharing ? flatFor(history) : stalledFor(history);
    if (stalled >= options.patience && resample(member, { rate: 1 }, random)) return RESTART;
    const state = member.state as MemberState;
    let draw = random.uniform(0, sum(KINDS.map((kind) => options[kind])));
    const kind = KINDS.find((candidate) => {
      draw -= options[candidate];
      return draw < 0;
    });
    switch (kind) {
      case 'architecture':
        return mutateArchitecture(state, options.newLayer, random);
      case 'parameters':
        return mutateParameters(state, options.sd, random);
      case 'activation':
        return mutateActivation(state, random);
      case 'hyperparameters':
        return mutateHyperparameter(member, random);
      case 'resample': {
        // The first values are drawn blindly and have been scored once, so early copies keep few of them.
        const rate =
          options.resampleRate * (this.isSharing ? Math.max(1, EARLY_GENERATIONS / (history.length || 1)) : 1);
        return resample(member, { rate, sd: options.resampleSd, nearDefaults: this.isSharing }, random);
      }
      default:
        return undefined;
    }
  }
}
