import { isRecord } from '../core/options.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import { messageOf, show } from '../core/text.js';
import {
  assertEnv,
  assertResetResult,
  assertStepResult,
  type Env,
  type Info,
  type ParallelEnv,
  type ResetResult,
  type StepResult,
} from './env.js';
import { readValue } from './flat.js';
import type { Space } from './spaces.js';
import { assertByAgent, jointSpaces } from './team.js';

/** The `info` of a team's step. */
export interface TeamInfo extends Info {
  agents: Readonly<Record<string, Info | undefined>>;
  /** Each agent's return so far. */
  returns: Record<string, number>;
}

type Values = Record<string, unknown>;

/** A `ParallelEnv` as one environment with joint spaces. Its reward is the sum of the agents'. */
class JointEnv implements Env<Values, Values> {
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly getState: Env['getState'];
  readonly setState: Env['setState'];
  private readonly ids: readonly string[];
  /** What an absent agent is shown as. */
  private readonly blank: Values;
  private episode: { acting: string[]; returns: Record<string, number> } = { acting: [], returns: {} };

  constructor(
    private readonly env: ParallelEnv,
    private readonly name: string,
  ) {
    const ids = env.possibleAgents;
    if (
      !Array.isArray(ids) ||
      ids.length === 0 ||
      new Set(ids).size < ids.length ||
      !ids.every((id) => typeof id === 'string' && id !== '' && !(id in Object.prototype))
    )
      throw new TypeError(`${name}.possibleAgents must be a list of distinct names, got ${show(ids)}`);
    const seats = ids.map((id) => {
      const spaces = { observationSpace: env.observationSpace?.[id], actionSpace: env.actionSpace?.[id] };
      const { reset, step, getState, setState } = env;
      assertEnv({ ...spaces, reset, step, getState, setState }, `${name}, for ${id}`);
      return { id, ...spaces };
    });
    this.ids = ids;
    ({ observationSpace: this.observationSpace, actionSpace: this.actionSpace } = jointSpaces(seats));
    this.blank = Object.fromEntries(
      seats.map(({ id, observationSpace }) => [
        id,
        readValue(observationSpace, new Float32Array(observationSpace.size), 0),
      ]),
    );
    if (!env.getState) return;
    this.getState = () => ({ episode: this.episode, inner: env.getState?.() });
    this.setState = (state) => {
      const { episode, inner } = state as { episode: JointEnv['episode']; inner: unknown };
      this.episode = episode;
      env.setState?.(inner);
    };
  }

  reset(options?: { seed?: number }): MaybePromise<ResetResult<Values>> {
    return this.checked(this.env.reset(options), (result) => {
      assertResetResult(result);
      const seen = result.observation;
      assertByAgent("reset()'s observation", seen, this.ids);
      const acting = this.ids.filter((id) => seen[id] !== undefined);
      if (acting.length === 0) throw new TypeError('reset() gave no agent an observation');
      this.episode = { acting, returns: Object.fromEntries(this.ids.map((id) => [id, 0])) };
      const observation: Values = {};
      for (const id of this.ids)
        observation[id] = { observation: seen[id] ?? this.blank[id], status: [Number(acting.includes(id)), 0, 0] };
      return { observation, info: this.infoOf(result.info as TeamInfo['agents']) };
    });
  }

  step(joint: Values): MaybePromise<StepResult<Values>> {
    const actions: Values = {};
    for (const id of this.episode.acting) actions[id] = joint[id];
    return this.checked(this.env.step(actions), (result) => this.join(result));
  }

  close(): MaybePromise<void> {
    return this.env.close?.();
  }

  private join(result: unknown): StepResult<Values> {
    if (!isRecord(result))
      throw new TypeError(
        `step() must return { observation, reward, terminated, truncated, info? }, got ${show(result)}`,
      );
    const [seen, rewards, ended, cut] = ['observation', 'reward', 'terminated', 'truncated'].map((key) => {
      const field = result[key];
      assertByAgent(`step()'s ${key}`, field, this.ids);
      return field;
    });
    const { acting: before, returns } = this.episode;
    const joint = { observation: {} as Values, reward: 0, terminated: true, truncated: false };
    const acting: string[] = [];
    for (const id of this.ids) {
      const acted = before.includes(id);
      if (!acted && seen[id] === undefined) {
        joint.observation[id] = { observation: this.blank[id], status: [0, 0, 0] };
        continue;
      }
      // One that joins has earned nothing yet, and one that is terminated has no future to be valued.
      const own = acted
        ? {
            observation: seen[id] ?? (ended[id] ? this.blank[id] : undefined),
            reward: rewards[id],
            terminated: ended[id],
            truncated: cut[id],
          }
        : { observation: seen[id], reward: 0, terminated: ended[id] ?? false, truncated: cut[id] ?? false };
      try {
        assertStepResult(own);
      } catch (error) {
        throw new TypeError(`for ${id}, ${messageOf(error)}`);
      }
      const stays = !own.terminated && !own.truncated;
      if (stays) acting.push(id);
      if (stays || (acted && !own.terminated)) joint.terminated = false;
      returns[id] += own.reward;
      joint.reward += own.reward;
      joint.observation[id] = {
        observation: own.observation,
        status: [Number(stays), own.reward, Number(own.terminated)],
      };
    }
    this.episode.acting = acting;
    joint.truncated = acting.length === 0 && !joint.terminated;
    return { ...joint, info: this.infoOf(result.info as TeamInfo['agents']) };
  }

  private infoOf(given: TeamInfo['agents'] | undefined): TeamInfo {
    const agents = given ?? {};
    const masks: Values = {};
    for (const id of this.ids) {
      const mask = agents[id]?.actionMask;
      // A truncated agent is valued by its best legal action, but one that has left may be given none.
      const hasChoice = (): boolean =>
        this.env.actionSpace[id].kind === 'Discrete' && Array.prototype.some.call(mask ?? [], Boolean);
      if (this.episode.acting.includes(id) || hasChoice()) masks[id] = mask;
    }
    return { agents, returns: this.episode.returns, actionMask: masks as unknown as Info['actionMask'] };
  }

  private checked<T>(result: MaybePromise<unknown>, read: (result: unknown) => T): MaybePromise<T> {
    if (isPromise(result)) return result.then((value) => this.checked(value, read));
    try {
      return read(result);
    } catch (error) {
      throw new TypeError(`${this.name}: ${messageOf(error)}`);
    }
  }
}

/** Checks an environment of either kind, and gives it as an `Env`. */
export function asSingleEnv(env: unknown, name: string): Env {
  if (isRecord(env) && 'possibleAgents' in env) return new JointEnv(env as unknown as ParallelEnv, name) as Env;
  assertEnv(env, name);
  return env;
}
