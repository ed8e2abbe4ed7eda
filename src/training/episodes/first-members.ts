import type { Agent } from '../../agent/agent.js';
import { withChannelOrder, withDefaults } from '../../agent/population.js';
import type { RunSpec } from '../spec/spec.js';

/** The agents of `pop`, with the run's `initHp` and `swapChannels` applied. */
export function firstMembers({ owner, pop, initHp, swapChannels, selfPlay }: RunSpec): Agent[] {
  return (pop as Agent[]).map((given) => {
    const agent = initHp ? withDefaults(owner, given, initHp) : given;
    // Without `swapChannels`, a board's shape decides its channel order. PettingZoo's boards are all [H, W, C].
    return selfPlay && swapChannels === undefined ? agent : withChannelOrder(owner, agent, swapChannels);
  });
}
