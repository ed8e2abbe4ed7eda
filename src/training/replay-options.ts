import type { Agent } from '../agent/agent.js';
import type { MemberState } from '../agent/member/state.js';
import { isReplayBuffer, type ReplayBuffer } from '../buffers/replay.js';
import { actionsOf, rowShapeOf } from '../buffers/store.js';
import { matching } from '../core/options.js';
import { assertInSpace } from '../data/check.js';
import { maskSize } from '../env/spaces.js';

export const memorySchema = matching<ReplayBuffer>(
  'a replay buffer, such as new ReplayBuffer({ capacity })',
  isReplayBuffer,
);

function isChosen({ chosen }: MemberState, name: string): boolean {
  return chosen.hp.includes(name) || chosen.search.includes(name);
}

/** Refuses a buffer that does not suit the population, and hyperparameters that the buffer would leave without effect. */
export function assertSuits(owner: string, memory: ReplayBuffer, agent: Agent): void {
  const idle = ['beta', 'priorEps'].find((name) => memory.alpha === undefined && isChosen(agent.state, name));
  if (idle) throw new TypeError(`${owner}: hp.${idle} applies only to prioritised replay, and the buffer is uniform`);
  const store = memory.storeFor(rowShapeOf(agent));
  assertInSpace(`${owner}: the actions in memory`, actionsOf(store), agent.actionSpace, true);
  if (store.illegal && store.maskSize !== maskSize(agent.actionSpace)) {
    throw new RangeError(
      `${owner}: memory holds action masks of ${store.maskSize} entries, which do not fit ${agent.actionSpace}`,
    );
  }
}

/** Gives a member the length of returns that a buffer or an option asks for, unless the user gave it another. */
export function setNStep(owner: string, state: MemberState, nStep: number | undefined): void {
  if (nStep === undefined) return;
  if (state.search.nStep || (isChosen(state, 'nStep') && state.hp.nStep !== nStep)) {
    const own = state.search.nStep ? 'searched' : state.hp.nStep;
    throw new TypeError(`${owner}: the options or the buffer ask for ${nStep}-step returns, but hp.nStep is ${own}`);
  }
  state.hp.nStep = nStep;
}
