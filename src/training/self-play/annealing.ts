// Self-play settles near an equilibrium only as its steps shrink, and the equilibrium is the game's own only as its
// exploration fades (Sokota et al., 2023). Both follow a member's steps and not the run's length, which may be unknown.
import { GAME_ENTROPY } from '../../agent/member/game-defaults.js';
import type { MemberState } from '../../agent/member/state.js';
import { mean, sum } from '../../core/statistics.js';
import type { RunState } from '../loop/run-state.js';

/** Annealing starts after this many games for each parameter of the networks, so later for a larger problem. */
const GAMES_PER_PARAMETER = 2.5;
const NOISY_SHARE = 0.5;
/** The least that the entropy bonus and the learning rate are multiplied by. */
const FLOORS = { entropy: 0.35, lr: 0.01 };

/** The member with its entropy bonus for the coming generation, and its other settings. What the user has set stays. */
export function annealed(state: MemberState, { history }: RunState) {
  const { hp, chosen, search, networks, steps } = state;
  const lengths = history.at(-1)?.members.flatMap(({ metrics }) => metrics.evalLength ?? []) ?? [];
  const parameters = sum(Object.values(networks).map(({ weights }) => weights.length));
  const factor = lengths.length > 0 ? Math.min(1, (GAMES_PER_PARAMETER * parameters * mean(lengths)) / steps) : 1;
  const entCoef = GAME_ENTROPY * Math.max(FLOORS.entropy, Math.sqrt(factor));
  const annealsEntropy = 'entCoef' in hp && !chosen.hp.includes('entCoef') && !('entCoef' in search);
  return {
    state: annealsEntropy ? { ...state, hp: { ...hp, entCoef } } : state,
    noisyShare: NOISY_SHARE * factor,
    lrScale: chosen.hp.includes('lr') ? 1 : Math.max(FLOORS.lr, factor),
  };
}
