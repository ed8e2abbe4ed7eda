import { collectRollouts } from 'finch-rl';

export async function scaledRewards(agent, env, steps, { factor }) {
  const rollout = await collectRollouts(agent, env, steps);
  return { ...rollout, rewards: rollout.rewards.map((reward) => reward * factor) };
}

export const winRate = (episodes) => episodes.filter(({ info }) => info.won).length / episodes.length;
