import { assertColumn } from '../buffers/columns.js';
import type { Rollout } from '../buffers/rollout.js';
import type { ReplayBatch } from '../buffers/sampler.js';
import { matching, parseOptions, pathSchema, z } from '../core/options.js';
import { type Random, stream } from '../core/random.js';
import { show } from '../core/text.js';
import { warnOnce } from '../core/warn.js';
import { BoundedCache } from '../engine/index.js';
import { type MaskWriter, maskWriterFor, readMask, type Writer } from '../env/flat.js';
import { assertSameSpaces } from '../env/space-data.js';
import { maskSize, type Space, type SpaceValue } from '../env/spaces.js';
import type { Architecture } from '../nn/mlp.js';
import { Actor } from './acting/actor.js';
import {
  type Action,
  type ActionMask,
  type ActOptions,
  type AgentPlayer,
  actionFor,
  actOptions,
  observationWriter,
  playerOf,
} from './acting/player.js';
import { valuesOf } from './acting/values.js';
import type { Algorithm } from './algorithm/definition.js';
import type { Hyperparameters } from './algorithm/hyperparameters.js';
import { Learner } from './learning/learner.js';
import { learnOffPolicy } from './learning/replay-update.js';
import { learnOnPolicy } from './learning/rollout-update.js';
import { agentFiles } from './member/agent-files.js';
import {
  cloneSchema,
  isMember,
  type LearnOptions,
  type LoadedAlgorithm,
  learningDevice,
  Member,
} from './member/member.js';
import type { NetworkSource } from './member/network-source.js';
import { rewardScale } from './member/normalizers.js';
import { type MemberState, spacesOf } from './member/state.js';
import { fitToAlgorithm, memberBytes, parseMember } from './member/stored-state.js';

export interface ActBatchOptions {
  /** Take the most likely actions instead of sampling them. Default true. */
  deterministic?: boolean;
  /** One mask per observation, or all of them in one flat array. */
  actionMasks?: readonly (ActionMask | undefined)[] | Float32Array;
}

/** @internal The code that an agent runs: its algorithm, and its custom network if it has one. */
export type AgentCode<Hp = Hyperparameters> = LoadedAlgorithm<Algorithm<Hp>> & { network?: NetworkSource };

const NO_MEMORY =
  'this agent has an LSTM, but act() and actBatch() remember nothing. To play an episode, use agent.player()';

const deterministic = z.boolean().default(true);
const masksSchema = matching<ActBatchOptions['actionMasks']>(
  'an array',
  (value) => Array.isArray(value) || value instanceof Float32Array,
);
const batchSchema = z.strictObject({ deterministic, actionMasks: masksSchema.optional() });
const changesSchema = cloneSchema.extend({ weights: z.record(z.string(), z.unknown()).default({}) });

/** One member of a population: a policy that acts, learns, and can be copied and saved. */
export class Agent<Hp = Hyperparameters> extends Member<Hp> {
  /** @internal */
  readonly source: AgentCode<Hp>;
  /** @internal */
  readonly learner: Learner;
  private readonly actors = new BoundedCache<Actor>(8);
  private readonly writeObservation: Writer;
  private readonly writeMask: MaskWriter;
  private firstStepPlayer: AgentPlayer | undefined;

  /** @internal Takes ownership of `state`. */
  constructor(source: AgentCode<Hp>, state: MemberState) {
    super();
    this.source = source;
    this.learner = new Learner(source.algorithm.definition, state, source.network?.code);
    this.writeObservation = observationWriter(this);
    this.writeMask = maskWriterFor(this.actionSpace, 'actionMask');
  }

  /** @internal */
  get state(): MemberState {
    return this.learner.state;
  }

  override get algorithm(): Algorithm<Hp> {
    return this.source.algorithm;
  }

  get observationSpace(): Space {
    return this.learner.observationSpace;
  }

  get actionSpace(): Space {
    return this.learner.actionSpace;
  }

  /** The shape of each network. */
  get architecture(): Record<string, Architecture> {
    return Object.fromEntries(
      Object.entries(this.state.networks).map(([name, network]) => [name, structuredClone(network.architecture)]),
    );
  }

  /** A copy of each network's parameters, flat. */
  weights(): Record<string, Float32Array> {
    return Object.fromEntries(
      Object.entries(this.state.networks).map(([name, network]) => [name, network.weights.slice()]),
    );
  }

  /**
   * Chooses the action for one observation. Nothing is kept between calls: an LSTM starts from zeros each time, and a
   * frame stack must be passed whole. To play an episode with either, use `player`. For a Dict or Tuple, `A` is the
   * type of the record or list that comes back.
   */
  act<A extends Action | object = Action>(observation: SpaceValue, options?: ActOptions): A {
    const { deterministic, actionMask, seed } = actOptions(options);
    if (seed !== undefined) return this.atFirstStep().act<A>(observation, options);
    const { actions } = this.run([observation], [actionMask as ActionMask], deterministic);
    return actionFor(this.learner, observation, actions, 0) as A;
  }

  /**
   * How likely each discrete choice is with `deterministic: false`, laid out as an action mask is. As in `act`, nothing
   * is kept between calls.
   */
  probabilities(observation: SpaceValue, options?: Pick<ActOptions, 'actionMask'>): number[] {
    return this.atFirstStep().probabilities(observation, options);
  }

  /**
   * Acts on a list of observations, or on a flat batch such as a vectorised environment's. The actions come in the same
   * form.
   */
  actBatch(observations: Float32Array, options?: ActBatchOptions): Float32Array;
  actBatch<A extends Action | object = Action>(observations: readonly SpaceValue[], options?: ActBatchOptions): A[];
  actBatch(
    observations: Float32Array | readonly SpaceValue[],
    options: ActBatchOptions = {},
  ): Float32Array | SpaceValue[] {
    const { deterministic, actionMasks } = parseOptions('actBatch', batchSchema, options);
    const { actions } = this.run(observations, actionMasks, deterministic);
    if (observations instanceof Float32Array) return actions.slice();
    return observations.map((observation, row) => actionFor(this.learner, observation, actions, row));
  }

  /** Samples actions for a flat batch, as in training. `outputs` is what a rollout stores for these rows. */
  explore(
    observations: Float32Array,
    actionMasks?: Float32Array,
  ): { actions: Float32Array; outputs: Record<string, Float32Array> } {
    if (this.algorithm.kind !== 'on-policy')
      throw new TypeError(
        `explore gathers rollouts. For ${this.algorithm.name}, use actBatch with deterministic: false`,
      );
    if (this.learner.isRecurrent)
      throw new TypeError('explore keeps no memory. For a recurrent agent, use collectRollouts');
    return structuredClone(this.run(observations, actionMasks, false));
  }

  /**
   * The critic's estimate of the discounted return from an observation, in the environment's units. In a team, by
   * agent.
   */
  value<V extends number | Record<string, number> = number>(observation: SpaceValue): V {
    const { learner, algorithm } = this;
    if (!algorithm.definition.value) throw new TypeError(`${algorithm.name} has no value function`);
    const scale = rewardScale(this.state.rewardStats);
    const values = Array.from(
      valuesOf(learner, { observation: this.flatten([observation]) }),
      (value) => value * scale,
    );
    return (learner.team ? Object.fromEntries(learner.team.map(({ id }, i) => [id, values[i]])) : values[0]) as V;
  }

  /** Returns an object that plays episodes step by step, keeping the LSTM state and the frame stack. */
  player(): AgentPlayer {
    return playerOf(this.learner, (seed) => this.seededLearner(seed));
  }

  /**
   * Updates the agent from a rollout, or from a replay buffer's sample. Resolves to the mean of each logged value, such
   * as `loss`.
   */
  async learn(batch: Rollout | ReplayBatch, options?: LearnOptions): Promise<Record<string, number>> {
    const { learner } = this;
    const learn = this.algorithm.kind === 'on-policy' ? learnOnPolicy : learnOffPolicy;
    return learner.onDevice(learningDevice(options), () => learn(learner, batch));
  }

  /** An independent copy, optionally with other hyperparameters or weights. `mutation` names the change in logs. */
  clone(
    changes: { hp?: Partial<Hp> & { lr?: number }; weights?: Record<string, Float32Array>; mutation?: string } = {},
  ): Agent<Hp> {
    const { weights, ...rest } = parseOptions('clone', changesSchema, changes);
    const copy = this.cloneWith(rest);
    const { state } = copy;
    for (const [name, values] of Object.entries(weights)) {
      if (!Object.hasOwn(state.networks, name)) {
        throw new TypeError(`clone: weights.${name} is none of the networks ${Object.keys(state.networks).join(', ')}`);
      }
      assertColumn(`clone: weights.${name}`, values, Float32Array, state.networks[name].weights.length);
      state.networks[name].weights.set(values as Float32Array);
      state.networks[name].target?.set(values as Float32Array);
    }
    return copy;
  }

  /** @internal */
  copy(state: MemberState): this {
    return new Agent(this.source, structuredClone(state)) as this;
  }

  /** @internal */
  parseState(data: unknown): MemberState {
    const state = parseMember(data);
    assertSameSpaces('its members', spacesOf(state), 'pop', this);
    return fitToAlgorithm(state, this.algorithm as Algorithm, this.source.network?.code);
  }

  /** @internal */
  assertCompatible(label: string, other: this): void {
    assertSameSpaces(label, other, 'the others', this);
    const [own, theirs] = [this, other].map(({ source: { network } }) =>
      network?.ref ? JSON.stringify(network.ref) : network?.code,
    );
    if (own !== theirs) throw new TypeError(`${label} has another custom network than the others`);
  }

  /** @internal */
  sizeOf({ networks }: MemberState): { hidden: Record<string, number[]>; parameters: number } {
    const hidden = Object.entries(networks).map(([name, { architecture }]) => [
      name,
      architecture.hidden.map(({ width }) => width),
    ]);
    const parameters = Object.values(networks).reduce((total, { weights }) => total + weights.length, 0);
    return { hidden: Object.fromEntries(hidden), parameters };
  }

  /**
   * @internal An agent that shares these weights but draws from `random`, so that this agent's stream does not advance.
   */
  withStream(random: Random): Agent<Hp> {
    return new Agent(this.source, { ...this.state, random: random.getState() });
  }

  /** Writes the agent, optimiser and normalisers included, as one safetensors file. */
  async save(path: string | URL): Promise<void> {
    await agentFiles.get().write(parseOptions('save', z.object({ path: pathSchema }), { path }).path, this.toBytes());
  }

  /** The bytes that `save` writes, which `loadAgent` also takes. */
  toBytes(): ReturnType<Uint8Array['slice']> {
    // The return type is `Uint8Array<ArrayBuffer>`, which a Blob needs, in a spelling that older compilers accept too.
    return memberBytes(this.state);
  }

  /** @internal */
  actorFor(rows: number, deterministic: boolean): Actor {
    return this.actors.get(`${rows} ${deterministic}`, () => new Actor(this.learner, rows, deterministic));
  }

  private seededLearner(seed: number): Learner {
    return this.withStream(stream(seed, 'act')).learner;
  }

  /** A player at the start of an episode, which takes a frame stack whole. */
  private atFirstStep(): AgentPlayer {
    if (this.learner.isRecurrent) warnOnce(NO_MEMORY);
    this.firstStepPlayer ??= playerOf(this.learner, (seed) => this.seededLearner(seed), true);
    this.firstStepPlayer.reset();
    return this.firstStepPlayer;
  }

  /** Checks observations, and returns them as one flat array. */
  private flatten(observations: Float32Array | readonly SpaceValue[]): Float32Array {
    const { size } = this.observationSpace;
    if (observations instanceof Float32Array) {
      if (observations.length % size !== 0) {
        throw new RangeError(
          `A flat batch of ${this.observationSpace} needs a multiple of ${size} values, got ${observations.length}`,
        );
      }
      assertColumn('observations', observations, Float32Array, observations.length);
      return observations;
    }
    if (!Array.isArray(observations))
      throw new TypeError(`Expected a list of observations or a Float32Array, got ${show(observations)}`);
    const flat = new Float32Array(observations.length * size);
    for (let row = 0; row < observations.length; row++) this.writeObservation(observations[row], flat, row * size);
    return flat;
  }

  private run(
    observations: Float32Array | readonly SpaceValue[],
    masks: ActBatchOptions['actionMasks'],
    deterministic: boolean,
  ) {
    const flat = this.flatten(observations);
    const rows = flat.length / this.observationSpace.size;
    if (rows === 0) return { actions: flat, outputs: {} };
    const size = maskSize(this.actionSpace);
    const isFlat = masks instanceof Float32Array;
    if (masks && masks.length !== rows * (isFlat ? size : 1)) {
      throw new RangeError(
        `actionMasks has ${masks.length} entries, but ${rows} observations need ${rows * (isFlat ? size : 1)}`,
      );
    }
    const flatMasks = new Float32Array(rows * size);
    for (let row = 0; row < rows && !(isFlat && size === 0); row++) {
      this.writeMask(isFlat ? readMask(this.actionSpace, masks, row * size) : masks?.[row], flatMasks, row * size);
    }
    const { isRecurrent } = this.learner;
    if (isRecurrent) warnOnce(NO_MEMORY);
    const actor = isRecurrent ? new Actor(this.learner, rows, deterministic) : this.actorFor(rows, deterministic);
    return { actions: actor.act(flat, flatMasks), outputs: actor.outputs };
  }
}

function isAgent(value: unknown): value is Agent {
  return isMember(value) && 'observationSpace' in value;
}

/** @internal */
export const agentSchema = matching<Agent>('an agent that acts in an environment', isAgent);
