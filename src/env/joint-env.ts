import { isRecord } from '../core/options.js';
import type { MaybePromise } from '../core/promise.js';
import { messageOf, show } from '../core/text.js';
import { warnOnce } from '../core/warn.js';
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
import { type Measure, MeasureMeans, measuresIn } from './measures.js';
import { readResult } from './read-result.js';
import { isSpace, type Space } from './spaces.js';
import { assertByAgent, jointSpaces, statusOf } from './team.js';
import { EveryMoveEnv, type TurnEnv } from './turn-env.js';

/** The `info` of a team's step. */
export interface TeamInfo extends Info {
  agents: Readonly<Record<string, Info | undefined>>;
  /** Each agent's return so far. */
  returns: Record<string, number>;
  /** The measures in the last `info` of each agent that has left. */
  measures?: Record<string, Measure[]>;
}

/** The measures of an episode whose last `info` this is. A team's are the means over the agents that have them. */
export function episodeMeasures(info: Info | undefined, isTeam: boolean): Measure[] {
  if (!isTeam) return measuresIn(info);
  const { agents, returns, measures = {} } = info as TeamInfo;
  const means = new MeasureMeans();
  for (const id in returns) means.add(measures[id] ?? measuresIn(agents[id]));
  return means.measures;
}

type ByAgent = Record<string, unknown>;

/** A `ParallelEnv` as one environment with joint spaces. Its reward is the sum of the agents'. */
export class JointEnv implements Env<ByAgent, ByAgent> {
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly getState: Env['getState'];
  readonly setState: Env['setState'];
  readonly render: Env['render'];
  readonly ids: readonly string[];
  /** For each agent, the observation of zeros that stands in while it is absent. */
  private readonly zeroObservations: ByAgent;
  /** `lingering` lists the agents that have left, but have been given an observation in every step since. */
  private episode: { acting: string[]; lingering: string[] } & Pick<TeamInfo, 'returns' | 'measures'> = {
    acting: [],
    lingering: [],
    returns: {},
  };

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
      throw new TypeError(`${name}.possibleAgents must be a list of distinct strings, got ${show(ids)}`);
    const agents = ids.map((id) => {
      const spaces = { observationSpace: env.observationSpace?.[id], actionSpace: env.actionSpace?.[id] };
      const [missing] = Object.entries(spaces).find(([, space]) => !isSpace(space)) ?? [];
      if (missing)
        throw new TypeError(
          `${name}.${missing} must be a record with a space for each agent, and has none for "${id}"`,
        );
      const { reset, step, getState, setState } = env;
      assertEnv({ ...spaces, reset, step, getState, setState }, name);
      return { id, ...spaces };
    });
    this.ids = ids;
    ({ observationSpace: this.observationSpace, actionSpace: this.actionSpace } = jointSpaces(agents));
    this.zeroObservations = Object.fromEntries(
      agents.map(({ id, observationSpace }) => [
        id,
        readValue(observationSpace, new Float32Array(observationSpace.size), 0),
      ]),
    );
    this.render = typeof env.render === 'function' ? env.render.bind(env) : undefined;
    if (!env.getState) return;
    this.getState = () => ({ episode: this.episode, inner: env.getState?.() });
    this.setState = (state) => {
      const { episode, inner } = state as { episode: JointEnv['episode']; inner: unknown };
      this.episode = episode;
      env.setState?.(inner);
    };
  }

  reset(options?: { seed?: number }): MaybePromise<ResetResult<ByAgent>> {
    return readResult(this.name, this.env.reset(options), (result) => {
      assertResetResult(result);
      const observations = result.observation;
      assertByAgent("reset()'s observation", observations, this.ids);
      const acting = this.ids.filter((id) => observations[id] !== undefined);
      if (acting.length === 0) throw new TypeError('reset() gave no agent an observation');
      this.episode = { acting, lingering: [], returns: Object.fromEntries(this.ids.map((id) => [id, 0])) };
      const observation: ByAgent = {};
      for (const id of this.ids)
        observation[id] = {
          observation: observations[id] ?? this.zeroObservations[id],
          status: statusOf(acting.includes(id)),
        };
      return { observation, info: this.infoOf(result.info as TeamInfo['agents']) };
    });
  }

  step(joint: ByAgent): MaybePromise<StepResult<ByAgent>> {
    const actions: ByAgent = {};
    for (const id of this.episode.acting) actions[id] = joint[id];
    return readResult(this.name, this.env.step(actions), (result) => this.join(result));
  }

  close(): MaybePromise<void> {
    return this.env.close?.();
  }

  private join(result: unknown): StepResult<ByAgent> {
    if (!isRecord(result))
      throw new TypeError(
        `step() must return { observation, reward, terminated, truncated, info? }, got ${show(result)}`,
      );
    const [observations, rewards, terminations, truncations] = ['observation', 'reward', 'terminated', 'truncated'].map(
      (key) => {
        const field = result[key];
        assertByAgent(`step()'s ${key}`, field, this.ids);
        return field;
      },
    );
    const { acting: before, lingering, returns } = this.episode;
    const joint = { observation: {} as ByAgent, reward: 0, terminated: true, truncated: false };
    const acting: string[] = [];
    for (const id of this.ids) {
      let reward = rewards[id] ?? 0;
      let stays: boolean;
      if (before.includes(id)) {
        // A terminated agent has no future value to estimate, and so needs no observation.
        const agentResult = {
          observation: observations[id] ?? (terminations[id] ? this.zeroObservations[id] : undefined),
          reward: rewards[id],
          terminated: terminations[id],
          truncated: truncations[id],
        };
        if (agentResult.observation === undefined)
          throw new TypeError(
            `${id} acted, but step() gave it no observation. If it has left, report it as terminated`,
          );
        try {
          assertStepResult(agentResult);
        } catch (error) {
          throw new TypeError(`for ${id}, ${messageOf(error)}`);
        }
        stays = !agentResult.terminated && !agentResult.truncated;
        if (!agentResult.terminated) joint.terminated = false;
        if (!stays) this.keepMeasures(id, result.info as TeamInfo['agents'] | undefined);
        joint.observation[id] = {
          observation: agentResult.observation,
          status: statusOf(stays, agentResult.reward, agentResult.terminated),
        };
      } else {
        stays =
          observations[id] !== undefined &&
          !terminations[id] &&
          !truncations[id] &&
          (this.env.agents?.includes(id) ?? !lingering.includes(id));
        joint.observation[id] = {
          observation: stays ? observations[id] : this.zeroObservations[id],
          status: statusOf(stays),
        };
        if (stays) joint.terminated = false;
        if (!Number.isFinite(reward)) reward = 0;
        if (reward !== 0)
          warnOnce(
            `${this.name} pays agents in steps in which they did not act. That counts in their returns, but they can't learn from it`,
          );
      }
      if (stays) acting.push(id);
      returns[id] += reward as number;
      joint.reward += reward as number;
    }
    this.episode.lingering = [...before, ...lingering].filter(
      (id) => !acting.includes(id) && observations[id] !== undefined,
    );
    this.episode.acting = acting;
    joint.truncated = acting.length === 0 && !joint.terminated;
    return { ...joint, info: this.infoOf(result.info as TeamInfo['agents']) };
  }

  private keepMeasures(id: string, infos: TeamInfo['agents'] | undefined): void {
    const measures = measuresIn(infos?.[id]);
    if (measures.length > 0) this.episode.measures = { ...this.episode.measures, [id]: measures };
  }

  private infoOf(given: TeamInfo['agents'] | undefined): TeamInfo {
    const agents = given ?? {};
    if ('actionMask' in agents && !this.ids.includes('actionMask'))
      throw new TypeError('info is keyed by agent, so a mask goes in info[id].actionMask');
    const masks: ByAgent = {};
    for (const id of this.ids) {
      const mask = agents[id]?.actionMask;
      // The mask of an agent that has left is kept only if it allows an action, as a truncated agent is valued by its
      // best legal one. An environment may give such an agent a mask that allows none.
      const hasLegalAction = (): boolean =>
        this.env.actionSpace[id].kind === 'Discrete' && Array.prototype.some.call(mask ?? [], Boolean);
      if (this.episode.acting.includes(id) || hasLegalAction()) masks[id] = mask;
    }
    const { returns, measures } = this.episode;
    return { agents, returns, ...(measures && { measures }), actionMask: masks };
  }
}

/** Checks an `Env`, a `ParallelEnv` or a `TurnEnv`, and returns it as an `Env`. */
export function asSingleEnv(env: unknown, name: string, isTurnEnv: boolean): Env {
  if (isRecord(env) && 'possibleAgents' in env) return new JointEnv(env as unknown as ParallelEnv, name) as Env;
  if (isRecord(env) && isRecord(env.actionSpace) && Object.values(env.actionSpace).some(isSpace))
    throw new TypeError(`${name} has a record of action spaces, but no possibleAgents. A ParallelEnv needs that list`);
  if (isTurnEnv) return new EveryMoveEnv(env as TurnEnv, name);
  assertEnv(env, name);
  return env;
}
