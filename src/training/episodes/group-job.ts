import type { Exchange } from '../../agent/learning/rollout-training.js';
import type { MemberState } from '../../agent/member/state.js';
import type { Rollout } from '../../buffers/rollout.js';
import { sum } from '../../core/statistics.js';
import { messageOf } from '../../core/text.js';
import { Barrier } from '../../executors/barrier.js';
import { connect } from '../../executors/calls.js';
import { type Diverged, MemberFailure, type Trained } from '../jobs/job.js';

/** A member's rollout of one round, by its place in the group. */
export type RoundParts = [place: number, rollout: Rollout | undefined][];

/** What a job may ask of the calling thread, if its group has members in other jobs too. */
export interface GroupApi {
  exchange(own: RoundParts): Promise<RoundParts>;
}

/** Some of a group's members, which one job trains. */
export interface GroupTask {
  members: { slot: number; place: number; state: MemberState }[];
  groupSize: number;
  /** Each member's steps in each round. */
  rounds: number[];
}

export type MemberResult = ({ outcome: 'done' } & Trained) | Diverged;

/**
 * Trains the members of one job side by side, with `train`. They exchange rollouts with each other, and through `port`
 * with the rest of their group.
 */
export async function trainGroup(
  { members, groupSize, rounds }: GroupTask,
  port: MessagePort | undefined,
  train: (index: number, exchange: Exchange) => Promise<Trained>,
): Promise<MemberResult[]> {
  const ask = port && connect<GroupApi>(port, {});
  const barrier = new Barrier<RoundParts[number], (Rollout | undefined)[]>(members.length, async (own) => {
    const byPlace = new Map([...own, ...((await ask?.('exchange', own)) ?? [])]);
    return Array.from({ length: groupSize }, (_, place) => byPlace.get(place));
  });
  let failure: MemberFailure | undefined;
  const running = members.map(async ({ slot, place, state }, index): Promise<MemberResult | undefined> => {
    let round = 0;
    const exchange: Exchange = (rollout) => {
      round++;
      return barrier.submit(index, [place, rollout]);
    };
    try {
      return await train(index, exchange).then(
        (trained) => ({ outcome: 'done', ...trained }),
        async (error: unknown) => {
          if (!(error instanceof Error && error.name === 'DivergenceError')) throw error;
          while (round < rounds.length) await exchange(undefined);
          return { outcome: 'diverged', state, cause: messageOf(error) };
        },
      );
    } catch (cause) {
      const steps = sum(rounds.slice(0, round));
      failure ??= new MemberFailure({ slot, id: state.id, steps }, cause);
      barrier.fail(cause);
      return undefined;
    }
  });
  // A failure is thrown only once every member has stopped, so that none is still stepping an environment.
  const results = await Promise.all(running);
  if (failure) throw failure;
  return results as MemberResult[];
}
