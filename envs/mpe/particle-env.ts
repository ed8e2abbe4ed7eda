import { count, z } from '../../src/core/options.js';
import { freshSeed, Random } from '../../src/core/random.js';
import { show } from '../../src/core/text.js';
import type { Frame, ParallelEnv, ParallelStepResult } from '../../src/env/env.js';
import { Box, Discrete } from '../../src/env/spaces.js';
import { checkedState, type StateVector } from '../state-vector-env.js';

const DT = 0.1;
const DAMPING = 0.25;
const THRUST = 5;

/** The number of a moving agent's choices: rest, left, right, down and up. */
export const MOVES = 5;

export interface ParticleOptions {
  /** Whether an action is a value from 0 to 1 for each choice, in place of one choice. Default false. */
  continuousActions?: boolean;
  /** The step at which an episode is truncated. Default 25. */
  maxCycles?: number;
}

export const particleOptions = { continuousActions: z.boolean().default(false), maxCycles: count.default(25) };

export type ParticleAction = number | ArrayLike<number>;

interface ParticleConfig extends Required<ParticleOptions> {
  agents: { id: string; observationSize: number; choices: number }[];
  /** How many agents move. */
  bodies: number;
  landmarks: number;
  /** How many state variables the task adds. */
  extras: number;
}

/**
 * The base of the multi-agent particle tasks: damped bodies of unit mass among fixed landmarks in the plane, a time
 * limit, a random stream and one reused result. That result and its arrays are overwritten by the next call.
 */
export abstract class ParticleEnv implements ParallelEnv<Float32Array, ParticleAction> {
  readonly possibleAgents: readonly string[];
  readonly observationSpace: Readonly<Record<string, Box>>;
  readonly actionSpace: Readonly<Record<string, Box | Discrete>>;
  /** The whole state: `positions`, `landmarks`, `velocities`, `extras`, and last the steps taken. */
  private readonly variables: Float64Array;
  // `positions`, `landmarks`, `velocities` and `forces` hold x and y for each body or landmark.
  protected readonly positions: Float64Array;
  protected readonly landmarks: Float64Array;
  protected readonly velocities: Float64Array;
  protected readonly forces: Float64Array;
  protected readonly extras: Float64Array;
  /** Each agent's action as a value for each choice, which is one-hot for a discrete action. */
  protected readonly actionValues: Float64Array[];
  protected readonly observations: Float32Array[];
  protected readonly rewards: Record<string, number>;
  private readonly result: ParallelStepResult<Float32Array> & { truncated: Record<string, boolean> };
  private random = new Random(freshSeed());

  protected constructor(private readonly config: ParticleConfig) {
    const { agents, bodies, landmarks, extras, continuousActions } = config;
    const byAgent = <T>(value: (agent: ParticleConfig['agents'][number], index: number) => T) =>
      Object.fromEntries(agents.map((agent, index) => [agent.id, value(agent, index)]));
    this.possibleAgents = agents.map(({ id }) => id);
    this.observationSpace = byAgent(
      ({ observationSize }) => new Box({ low: -Infinity, high: Infinity, shape: [observationSize] }),
    );
    this.actionSpace = byAgent(({ choices }) =>
      continuousActions ? new Box({ low: 0, high: 1, shape: [choices] }) : new Discrete(choices),
    );

    const placed = 2 * (bodies + landmarks);
    this.variables = new Float64Array(placed + 2 * bodies + extras + 1);
    this.positions = this.variables.subarray(0, 2 * bodies);
    this.landmarks = this.variables.subarray(2 * bodies, placed);
    this.velocities = this.variables.subarray(placed, placed + 2 * bodies);
    this.extras = this.variables.subarray(placed + 2 * bodies, -1);
    this.forces = new Float64Array(2 * bodies);

    this.actionValues = agents.map(({ choices }) => new Float64Array(choices));
    this.observations = agents.map(({ observationSize }) => new Float32Array(observationSize));
    this.rewards = byAgent(() => 0);
    this.result = {
      observation: byAgent((_, index) => this.observations[index]),
      reward: this.rewards,
      terminated: byAgent(() => false),
      truncated: byAgent(() => false),
    };
  }

  /** Applies `actionValues`: sets `forces`, and any other state that actions change. */
  protected abstract act(): void;

  /** Writes the `rewards` of the current state. */
  protected abstract score(): void;

  /** Writes the `observations` of the current state. */
  protected abstract observe(): void;

  abstract render(): Frame;

  /** Sets those `extras` that do not start at zero. */
  protected start?(random: Random): void;

  /** Starts an episode. A seed restarts the random stream; without one the stream continues. */
  reset(options?: { seed?: number }): Pick<ParallelStepResult<Float32Array>, 'observation'> {
    if (options?.seed !== undefined) this.random = new Random(options.seed);
    const { variables, random } = this;
    variables.fill(0);
    for (let i = 0; i < this.positions.length + this.landmarks.length; i++) variables[i] = random.uniform(-1, 1);
    this.start?.(random);
    this.observe();
    return { observation: this.result.observation };
  }

  step(actions: Readonly<Record<string, ParticleAction>>): ParallelStepResult<Float32Array> {
    const { possibleAgents, variables, positions, velocities, forces, result } = this;
    for (let i = 0; i < possibleAgents.length; i++) this.readAction(i, actions?.[possibleAgents[i]]);
    this.act();
    // Explicit Euler: a body moves by the velocity that it had, so a force shows in its position a step later.
    for (let i = 0; i < positions.length; i++) {
      positions[i] += velocities[i] * DT;
      velocities[i] = velocities[i] * (1 - DAMPING) + forces[i] * DT;
    }
    this.score();
    this.observe();
    const truncated = ++variables[variables.length - 1] >= this.config.maxCycles;
    for (const id of possibleAgents) result.truncated[id] = truncated;
    return result;
  }

  getState(): StateVector {
    return { variables: Array.from(this.variables), random: this.random.getState() };
  }

  setState(state: unknown): void {
    const { variables, random } = checkedState(this.constructor.name, state, this.variables.length);
    this.variables.set(variables);
    this.random = new Random(random);
  }

  /** Sets the force on a body from its action's value for each of the `MOVES`. */
  protected thrust(body: number, moves: Float64Array): void {
    this.forces[2 * body] = THRUST * (moves[2] - moves[1]);
    this.forces[2 * body + 1] = THRUST * (moves[4] - moves[3]);
  }

  /**
   * Writes an action to `actionValues`, clipped to [0, 1]. Throws on NaN, which would stay in the state permanently.
   */
  private readAction(agent: number, action: ParticleAction): void {
    const actionValues = this.actionValues[agent];
    const { length } = actionValues;
    if (this.config.continuousActions) {
      let valid = typeof action === 'object' && action?.length === length;
      for (let i = 0; valid && i < length; i++) {
        const value = (action as ArrayLike<number>)[i];
        valid = typeof value === 'number' && !Number.isNaN(value);
        actionValues[i] = Math.min(Math.max(value, 0), 1);
      }
      if (!valid) this.throwBadAction(agent, `an array of ${length} numbers`, action);
    } else if (typeof action === 'number' && Number.isInteger(action) && action >= 0 && action < length) {
      for (let i = 0; i < length; i++) actionValues[i] = Number(i === action);
    } else {
      this.throwBadAction(agent, `a whole number from 0 to ${length - 1}`, action);
    }
  }

  private throwBadAction(agent: number, expected: string, action: unknown): never {
    const id = this.possibleAgents[agent];
    throw new Error(`${this.constructor.name}: an action of ${id} is ${expected}, got ${show(action)}.`);
  }
}
