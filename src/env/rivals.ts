// A `ParallelEnv` of rivals as a game of turns: the agents choose one after another, each unseen by the rest.
import { deepEqual } from '../core/equal.js';
import { isPromise, type MaybePromise } from '../core/promise.js';
import type { Env, ResetResult, StepResult } from './env.js';
import type { TeamInfo } from './joint-env.js';
import { type HasSpaces, spaceToData } from './space-data.js';
import { placedAgentsOf, STATUS } from './team.js';
import type { TurnEnv, TurnResult, TurnStart } from './turn-env.js';

type JointObservation = Record<string, { observation: unknown; status: number[] }>;

/** The spaces of each agent of a team's joint spaces, if there are several agents and all have the same. */
export function rivalSpacesOf(joint: HasSpaces): HasSpaces | undefined {
  const agents = placedAgentsOf(joint) ?? [];
  const [first, ...rest] = agents.map((agent) => [agent.observationSpace, agent.actionSpace].map(spaceToData));
  return rest.length > 0 && rest.every((spaces) => deepEqual(spaces, first)) ? agents[0] : undefined;
}

export class RivalTurns implements TurnEnv {
  readonly hiddenInformation = true;
  readonly players: number;
  readonly observationSpace: Env['observationSpace'];
  readonly actionSpace: Env['actionSpace'];
  readonly render: Env['render'];
  private latest!: ResetResult<JointObservation>;
  private actions: Record<string, unknown> = {};
  private player = 0;

  /** `joint` is the environment with joint spaces, and `ids` are its agents in the order of their seats. */
  constructor(
    private readonly joint: Env,
    private readonly ids: readonly string[],
    spaces: HasSpaces,
  ) {
    this.players = ids.length;
    ({ observationSpace: this.observationSpace, actionSpace: this.actionSpace } = spaces);
    this.render = joint.render;
  }

  reset(options?: { seed?: number }): MaybePromise<TurnStart<unknown>> {
    const result = this.joint.reset(options) as MaybePromise<ResetResult<JointObservation>>;
    return isPromise(result) ? result.then((value) => this.firstTurn(value)) : this.firstTurn(result);
  }

  step(action: unknown): MaybePromise<TurnResult<unknown>> {
    this.actions[this.ids[this.player]] = action;
    const next = this.actingFrom(this.player + 1);
    if (next >= 0) return { ...this.turnOf(next), rewards: this.ids.map(() => 0), terminated: false, truncated: false };
    const read = (result: StepResult<JointObservation>): TurnResult<unknown> => ({
      ...this.firstTurn(result),
      rewards: this.ids.map((id) => result.observation[id].status[STATUS.reward]),
      terminated: result.terminated,
      truncated: result.truncated,
    });
    const result = this.joint.step(this.actions) as MaybePromise<StepResult<JointObservation>>;
    return isPromise(result) ? result.then(read) : read(result);
  }

  private firstTurn(result: ResetResult<JointObservation>): TurnStart<unknown> {
    this.latest = result;
    this.actions = {};
    return this.turnOf(Math.max(0, this.actingFrom(0)));
  }

  private actingFrom(first: number): number {
    return this.ids.findIndex((id, seat) => seat >= first && this.latest.observation[id].status[STATUS.acting] === 1);
  }

  private turnOf(player: number): TurnStart<unknown> {
    this.player = player;
    const id = this.ids[player];
    return {
      player,
      observation: this.latest.observation[id].observation,
      info: (this.latest.info as TeamInfo).agents[id],
    };
  }
}
