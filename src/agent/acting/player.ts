// Acting on single observations, as users' own code does.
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
/** What a multi-agent agent gives: an action for each agent that it was given an observation of. */
export type TeamAction = Record<string, Action>;
export type ActionMask = NonNullable<Info['actionMask']> | Record<string, Info['actionMask']>;

export interface ActOptions {
  /** Take the most likely action instead of sampling one. Default true. */
  deterministic?: boolean;
  actionMask?: ActionMask;
}

/** Plays episodes one observation at a time, and keeps any memory and frame stack. Call `reset` between them. */
export interface Player {
  act<A extends Action | TeamAction = Action>(observation: SpaceValue, options?: ActOptions): A;
  reset(): void;
}

const actSchema = z.strictObject({ deterministic: z.boolean().default(true), actionMask: z.unknown().optional() });

export function actOptions(options: ActOptions | undefined): { deterministic: boolean; actionMask?: unknown } {
  return options ? parseOptions('act', actSchema, options) : { deterministic: true };
}

export function observationWriter(spaces: HasSpaces): Writer {
  const seats = placedAgentsOf(spaces);
  return seats ? teamWriter(seats, 'observation') : writerFor(spaces.observationSpace, 'observation');
}

/** The action in one row of a flat batch. In a team, those of the agents that `observation` has. */
export function actionFor(
  { actionSpace, team: seats }: Learner,
  observation: unknown,
  actions: Float32Array,
  row: number,
): SpaceValue {
  const action = readValue(actionSpace, actions, row * actionSpace.size);
  if (!seats || !isRecord(observation)) return action;
  return Object.fromEntries(Object.entries(action).filter(([id]) => observation[id] !== undefined));
}

export function playerOf(learner: Learner): Player {
  const { observationSpace, actionSpace } = learner;
  const { frames } = learner.state;
  const single = { observationSpace: frames ? spaceFromData(frames.space) : observationSpace, actionSpace };
  const write = observationWriter(single);
  const stack = frames && new FrameStack(single, frames.count, write);
  const writeMask = maskWriterFor(actionSpace, 'actionMask');
  const [seen, mask] = [new Float32Array(observationSpace.size), new Float32Array(maskSize(actionSpace))];
  const actors = new Map<boolean, Actor>();
  /** The one that has acted last in this episode. */
  let latest: Actor | undefined;
  return {
    act<A>(observation: SpaceValue, options?: ActOptions): A {
      const { deterministic, actionMask } = actOptions(options);
      writeMask(actionMask, mask, 0);
      if (stack) stack.push(observation, seen, 0, latest === undefined);
      else write(observation, seen, 0);
      const actor = actors.get(deterministic) ?? new Actor(learner, 1, deterministic);
      actors.set(deterministic, actor);
      if (latest && latest !== actor) actor.resume(latest.carried);
      latest = actor;
      return actionFor(learner, observation, actor.act(seen, mask), 0) as A;
    },
    reset() {
      latest = undefined;
      for (const actor of actors.values()) actor.startEpisode(0);
    },
  };
}
