// One-step tasks in which each part of a mixed action has its own best value for each of two observations.
import { Box, Dict, Discrete, MultiBinary, Random, Tuple } from 'finch-rl';
import { coin, oneStep } from './probes.js';

const OBSERVATIONS = new Box({ low: -1, high: 1, shape: [1] });

export const ACTIONS = new Dict({
  steer: new Box({ low: [8], high: [12] }),
  gear: new Discrete(3),
  arm: new Tuple([new MultiBinary(2), new Box({ low: [0], high: [8], dtype: 'int32' })]),
});

export const maskAt = (side) => ({ gear: side ? [1, 0, 1] : [1, 1, 0], arm: [[1, side], null] });

/** Up to 1 for each of the four parts. Throws for an action that is illegal or outside the space. */
export function rewardOf(action, side) {
  const { steer, gear, arm } = action;
  const [switches, [reach]] = arm;
  const isInside = steer[0] >= 8 && steer[0] <= 12 && Number.isInteger(reach) && reach >= 0 && reach <= 8;
  if (!isInside || !maskAt(side).gear[gear] || switches[1] > side) throw new Error(`bad: ${JSON.stringify(action)}`);
  const misses = Math.abs(steer[0] - (side ? 11 : 9)) / 2 + Math.abs(reach - (side ? 2 : 6)) / 4;
  return 2 - misses + Number(gear === 1 + side) + Number(switches[0] !== side && switches[1] === side);
}

const turnAt = (side) => ({ observation: [2 * side - 1], info: { actionMask: maskAt(side) } });

export const aim = oneStep(
  ACTIONS,
  (action, { side }) => rewardOf(action, side),
  (episode) => ({ ...coin(episode), info: { actionMask: maskAt(episode.side) } }),
);

/** The agent `a` has the mixed actions, and `b` has the given ones. */
export const aimTeam =
  ({ b }) =>
  () => {
    let side = 0;
    const both = (value) => ({ a: value, b: value });
    return {
      possibleAgents: ['a', 'b'],
      observationSpace: both(OBSERVATIONS),
      actionSpace: { a: ACTIONS, b },
      reset({ seed }) {
        side = new Random(seed).integer(2);
        const { observation, info } = turnAt(side);
        return { observation: both(observation), info: b === ACTIONS ? both(info) : { a: info } };
      },
      step: (actions) => ({
        observation: both([0]),
        reward: { a: rewardOf(actions.a, side), b: b === ACTIONS ? rewardOf(actions.b, side) : actions.b },
        terminated: both(true),
        truncated: both(false),
      }),
    };
  };

/** Each of two players moves once. */
export function aimDuel() {
  let [sides, player] = [[], 0];
  return {
    players: 2,
    observationSpace: OBSERVATIONS,
    actionSpace: ACTIONS,
    reset({ seed }) {
      const random = new Random(seed);
      [sides, player] = [[random.integer(2), random.integer(2)], 0];
      return { player, ...turnAt(sides[0]) };
    },
    step(action) {
      const rewards = [0, 0].with(player, rewardOf(action, sides[player]));
      return { player: 1, ...turnAt(sides[1]), rewards, terminated: player++ === 1, truncated: false };
    },
  };
}
