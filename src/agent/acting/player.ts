// Acting on one observation at a time, for `agent.act` and `agent.player`.
import { isRecord, parseOptions, seedSchema, z } from '../../core/options.js';
import type { Info } from '../../env/env.js';
import { maskWriterFor, readValue, type Writer, writerFor } from '../../env/flat.js';
import { FrameStack } from '../../env/frame-stack.js';
import { type HasSpaces, spaceFromData } from '../../env/space-data.js';
import { maskSize, type SpaceValue } from '../../env/spaces.js';
import { placedAgentsOf, teamWriter } from '../../env/team.js';
import type { Learner } from '../learning/learner.js';
import { Actor } from './actor.js';
import { groupsOf, Probabilities } from './probabilities.js';
import { sampleChoices } from './sampling.js';

/** A number for a Discrete space, otherwise a flat array. */
export type Action = number | number[];
/** A team's actions by agent id, for the agents whose observations were passed. */
export type TeamAction = Record<string, Action>;
export type ActionMask = NonNullable<Info['actionMask']> | Record<string, Info['actionMask']>;

export interface ActOptions {
  /** Take the most likely action instead of sampling one. Default true. */
  deterministic?: boolean;
  /** Which actions are legal, as in `info.actionMask`. In a team, a mask for each agent id. Default: all. */
  actionMask?: ActionMask;
  /** With `deterministic: false`: decides the sample, and leaves the agent's own random stream as it is. */
  seed?: number;
}

/**
 * Plays episodes one observation at a time, keeping the LSTM state and the frame stack. Call `reset` between episodes.
 */
export interface Player {
  act<A extends Action | TeamAction = Action>(observation: SpaceValue, options?: ActOptions): A;
  reset(): void;
}

/** The player that an agent gives. */
export interface AgentPlayer extends Player {
  /** For a Dict or Tuple, `A` is the type of the record or list that comes back. */
  act<A extends Action | object = Action>(observation: SpaceValue, options?: ActOptions): A;
  /** The probabilities with which `act` would sample for this observation. The episode does not advance. */
  probabilities(observation: SpaceValue, options?: Pick<ActOptions, 'actionMask'>): number[];
}

const maskSchema = z.strictObject({ actionMask: z.unknown().optional() });
const actSchema = maskSchema.extend({ deterministic: z.boolean().default(true), seed: seedSchema.optional() });

/** @internal */
export function actOptions(options: ActOptions | undefined): z.output<typeof actSchema> {
  const parsed = options ? parseOptions('act', actSchema, options) : { deterministic: true };
  if (parsed.deterministic && parsed.seed !== undefined)
    throw new TypeError('act: seed applies only with deterministic: false');
  return parsed;
}

/** @internal */
export function observationWriter(spaces: HasSpaces): Writer {
  const team = placedAgentsOf(spaces);
  return team ? teamWriter(team, 'observation') : writerFor(spaces.observationSpace, 'observation');
}

/** @internal Reads the action in one row of a flat batch. In a team, only the agents in `observation` are included. */
export function actionFor(
  { actionSpace, team }: Learner,
  observation: unknown,
  actions: Float32Array,
  row: number,
): SpaceValue {
  const action = readValue(actionSpace, actions, row * actionSpace.size);
  if (!team || !isRecord(observation)) return action;
  return Object.fromEntries(Object.entries(action).filter(([id]) => observation[id] !== undefined));
}

/**
 * @internal `seeded` gives a learner with the same weights and the stream of a seed. With `takesStacks`, a frame stack
 * is passed whole.
 */
export function playerOf(learner: Learner, seeded: (seed: number) => Learner, takesStacks = false): AgentPlayer {
  const { observationSpace, actionSpace } = learner;
  const frames = takesStacks ? undefined : learner.state.frames;
  const single = { observationSpace: frames ? spaceFromData(frames.space) : observationSpace, actionSpace };
  const write = observationWriter(single);
  const stack = frames && new FrameStack(single, frames.count, write);
  const writeMask = maskWriterFor(actionSpace, 'actionMask');
  const [flatObservation, mask] = [new Float32Array(observationSpace.size), new Float32Array(maskSize(actionSpace))];
  const actors = new Map<boolean, Actor>();
  const probabilities = new Probabilities(learner);
  /** The actor that acted last in this episode. */
  let latest: Actor | undefined;
  const read = (observation: SpaceValue, actionMask: unknown, out: Float32Array): Float32Array => {
    writeMask(actionMask, mask, 0);
    if (stack) stack.push(observation, out, 0, latest === undefined);
    else write(observation, out, 0);
    return out;
  };
  const advance = (actor: Actor): Float32Array => {
    if (latest && latest !== actor) actor.resume(latest.episodeState);
    latest = actor;
    return actor.act(flatObservation, mask);
  };
  const actorFor = (deterministic: boolean): Actor => {
    const actor = actors.get(deterministic) ?? new Actor(learner, 1, deterministic);
    actors.set(deterministic, actor);
    return actor;
  };
  const sample = (seed: number): Float32Array => {
    if (!probabilities.areKnown) return advance(new Actor(seeded(seed), 1, false));
    const chances = probabilities.of(flatObservation, mask, latest?.episodeState);
    if (learner.isRecurrent || stack) advance(actorFor(true));
    return Float32Array.from(sampleChoices(chances, groupsOf(actionSpace), seed));
  };
  return {
    act<A>(observation: SpaceValue, options?: ActOptions): A {
      const { deterministic, actionMask, seed } = actOptions(options);
      read(observation, actionMask, flatObservation);
      const action = seed === undefined ? advance(actorFor(deterministic)) : sample(seed);
      return actionFor(learner, observation, action, 0) as A;
    },
    probabilities(observation, options) {
      const actionMask = options && parseOptions('probabilities', maskSchema, options).actionMask;
      const flat = read(observation, actionMask, flatObservation.slice());
      return Array.from(probabilities.of(flat, mask, latest?.episodeState));
    },
    reset() {
      latest = undefined;
      for (const actor of actors.values()) actor.startEpisode(0);
    },
  };
}
