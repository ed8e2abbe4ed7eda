// Acting on one observation at a time, for `agent.act` and `agent.player`.
import { isRecord, parseOptions, z } from '../../core/options.js';
import type { Info } from '../../env/env.js';
import { maskWriterFor, readValue, type Writer, writerFor } from '../../env/flat.js';
import { FrameStack } from '../../env/frame-stack.js';
import { type HasSpaces, spaceFromData } from '../../env/space-data.js';
import { maskSize, type SpaceValue } from '../../env/spaces.js';
import { placedAgentsOf, teamWriter } from '../../env/team.js';
import type { Learner } from '../learning/learner.js';
import { Actor } from './actor.js';

/** A number for a Discrete space, otherwise a flat array. */
export type Action = number | number[];
/** A team's actions by agent id, for the agents whose observations were passed. */
export type TeamAction = Record<string, Action>;
export type ActionMask = NonNullable<Info['actionMask']> | Record<string, Info['actionMask']>;

export interface ActOptions {
  /** Take the most likely action instead of sampling one. Default true. */
  deterministic?: boolean;
  /** Which actions are legal. In a team, a mask for each agent id. Default: all. */
  actionMask?: ActionMask;
}

/**
 * Plays episodes one observation at a time, keeping the LSTM state and the frame stack. Call `reset` between episodes.
 */
export interface Player {
  act<A extends Action | TeamAction = Action>(observation: SpaceValue, options?: ActOptions): A;
  reset(): void;
}

const actSchema = z.strictObject({ deterministic: z.boolean().default(true), actionMask: z.unknown().optional() });

/** @internal */
export function actOptions(options: ActOptions | undefined): { deterministic: boolean; actionMask?: unknown } {
  return options ? parseOptions('act', actSchema, options) : { deterministic: true };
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

/** @internal */
export function playerOf(learner: Learner): Player {
  const { observationSpace, actionSpace } = learner;
  const { frames } = learner.state;
  const single = { observationSpace: frames ? spaceFromData(frames.space) : observationSpace, actionSpace };
  const write = observationWriter(single);
  const stack = frames && new FrameStack(single, frames.count, write);
  const writeMask = maskWriterFor(actionSpace, 'actionMask');
  const [flatObservation, mask] = [new Float32Array(observationSpace.size), new Float32Array(maskSize(actionSpace))];
  const actors = new Map<boolean, Actor>();
  /** The actor that acted last in this episode. */
  let latest: Actor | undefined;
  return {
    act<A>(observation: SpaceValue, options?: ActOptions): A {
      const { deterministic, actionMask } = actOptions(options);
      writeMask(actionMask, mask, 0);
      if (stack) stack.push(observation, flatObservation, 0, latest === undefined);
      else write(observation, flatObservation, 0);
      const actor = actors.get(deterministic) ?? new Actor(learner, 1, deterministic);
      actors.set(deterministic, actor);
      if (latest && latest !== actor) actor.resume(latest.episodeState);
      latest = actor;
      return actionFor(learner, observation, actor.act(flatObservation, mask), 0) as A;
    },
    reset() {
      latest = undefined;
      for (const actor of actors.values()) actor.startEpisode(0);
    },
  };
}
