import type { AlgorithmBase } from '../agent/algorithm.js';
import { type Member, populationSchema } from '../agent/lineage.js';
import { isLlmKind } from '../agent/llm-algorithm.js';
import type { MemberState } from '../agent/member.js';
import { parseOptions, z } from '../core/options.js';
import { type Random, stream } from '../core/random.js';
import { mutateActivation, mutateArchitecture, mutateHyperparameter, mutateParameters } from './mutators.js';
import { type EvolutionContext, nextId } from './strategy.js';

/**
 * The five kinds are weights: each member draws one kind, with a chance in proportion to them. Language models mutate
 * only hyperparameters: for them that kind's default is 0.6, and the other three must be left out or 0.
 * Likewise a custom network has no architecture or activation mutations, and the default is 0.4.
 */
export interface MutationOptions {
  /** Default 0.4. */
  none?: number;
  /** Widen, narrow, deepen or shorten the networks. Default 0.2. */
  architecture?: number;
  /** Add noise to a tenth of the weights. Default 0.2. */
  parameters?: number;
  /** Switch the activation function. Default 0. */
  activation?: number;
  /** Move one searched hyperparameter. Default 0.2. */
  hyperparameters?: number;
  /** The chance that an architecture mutation changes the depth and not a width. Default 0.2. */
  newLayer?: number;
  /** The noise of a parameter mutation, relative to the size of the layer's weights. Default 0.1. */
  sd?: number;
  /** Also mutate the member that elitism kept. Default false. */
  mutateElite?: boolean;
}

const NETWORK_KINDS = ['architecture', 'parameters', 'activation'] as const;
const KINDS = ['none', ...NETWORK_KINDS, 'hyperparameters'] as const;

const weight = z.number().min(0);
const optionsSchema = z
  .strictObject({
    none: weight.default(0.4),
    architecture: weight.default(0.2),
    parameters: weight.default(0.2),
    activation: weight.default(0),
    hyperparameters: weight.default(0.2),
    newLayer: weight.max(1).default(0.2),
    sd: weight.default(0.1),
    mutateElite: z.boolean().default(false),
  })
  .refine((options) => KINDS.some((kind) => options[kind] > 0), {
    error: `must give one of ${KINDS.join(', ')} a weight above 0`,
  });

/** Gives each member one mutation, of a kind drawn at random. */
export class Mutations {
  readonly options: Readonly<Required<MutationOptions>>;
  private readonly given: MutationOptions;
  private calls = 0;

  constructor(options: MutationOptions = {}) {
    this.options = Object.freeze(parseOptions('Mutations', optionsSchema, options));
    this.given = { ...options };
  }

  /** @internal The options as they apply to a member. Throws if they ask for a kind that it can't have. */
  optionsFor({
    algorithm,
    source,
  }: {
    algorithm: Pick<AlgorithmBase, 'name' | 'kind'>;
    source: object;
  }): Readonly<Required<MutationOptions>> {
    const isLlm = isLlmKind(algorithm.kind);
    if (!isLlm && !Reflect.get(source, 'network')) return this.options;
    const lacking = NETWORK_KINDS.filter((kind) => isLlm || kind !== 'parameters');
    const asked = lacking.find((kind) => this.given[kind]);
    if (asked) {
      throw new TypeError(
        `Mutations: ${isLlm ? `${algorithm.name} members mutate only` : 'a custom network mutates only parameters and'} hyperparameters, but ${asked} is ${this.given[asked]}. Leave it out, or set it to 0`,
      );
    }
    const { hyperparameters = isLlm ? 0.6 : 0.4 } = this.given;
    const none = Object.fromEntries(lacking.map((kind) => [kind, 0]));
    return parseOptions('Mutations', optionsSchema, { ...this.options, ...none, hyperparameters });
  }

  /** A new population; the given one is left as it is. */
  mutate<A extends Member<unknown>>(population: readonly A[], context?: EvolutionContext): A[] {
    parseOptions('mutate', z.object({ population: populationSchema }), { population });
    const random = context?.random ?? stream(population[0].state.seed, 'mutate', nextId(population), this.calls++);
    return population.map((agent, slot) => {
      const draft = agent.copy(agent.state);
      const { state } = draft;
      // Without elitism, slot 0 holds a fresh copy like any other.
      const isElite = slot === 0 && !state.copied;
      const spared = isElite && !this.options.mutateElite;
      state.mutation = (spared ? undefined : this.apply(draft, random)) ?? 'none';
      // An agent is built for the architecture and hyperparameters that it starts with.
      return agent.copy(state);
    });
  }

  private apply(member: Member<unknown>, random: Random): string | undefined {
    const options = this.optionsFor(member);
    const state = member.state as MemberState;
    let draw = random.uniform(
      0,
      KINDS.reduce((total, kind) => total + options[kind], 0),
    );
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
        return mutateHyperparameter(state, member.algorithm.hyperparameters, random);
      default:
        return undefined;
    }
  }
}
