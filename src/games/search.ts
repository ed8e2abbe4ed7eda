import { Probabilities } from '../agent/acting/probabilities.js';
import { traceValue } from '../agent/acting/values.js';
import { type Agent, agentSchema } from '../agent/agent.js';
import { rewardScale } from '../agent/member/normalizers.js';
import { hasMethod } from '../core/options.js';
import { show } from '../core/text.js';
import { maskWriterFor, writerFor } from '../env/flat.js';
import { maskSize } from '../env/spaces.js';
import { createSearch, type Evaluator, type SearchBot, type SearchOptions } from './search-tree.js';

const OWNER = 'searchPlayer';

/** @internal Why an agent can't search, or undefined if it can. */
export function whyNoSearch({ learner, state }: Agent<unknown>): string | undefined {
  const { definition, actionSpace } = learner;
  if (learner.team) return 'it is a team';
  if (actionSpace.kind !== 'Discrete') return `its actions are ${actionSpace}, and not Discrete`;
  if (!definition.value) return `${definition.name} has no value function`;
  if (learner.isRecurrent) return 'it is recurrent';
  if (state.frames) return 'it takes a frame stack';
  return new Probabilities(learner).areKnown ? undefined : `${definition.name} samples actions and has no logProb`;
}

function evaluatorOf({ learner }: Agent<unknown>): Evaluator {
  const { observationSpace, actionSpace } = learner;
  const [flat, mask] = [new Float32Array(observationSpace.size), new Float32Array(maskSize(actionSpace))];
  const write = writerFor(observationSpace, `${OWNER}: observation`);
  const writeMask = maskWriterFor(actionSpace, `${OWNER}: info.actionMask`);
  const probabilities = new Probabilities(learner);
  const critic = learner.unsharedProgram('value of one row', (tracer) => traceValue(tracer, 1));
  return {
    gamma: learner.numericHp('gamma'),
    priors(observation, actionMask) {
      write(observation, flat, 0);
      writeMask(actionMask, mask, 0);
      return probabilities.of(flat, mask);
    },
    value(observation) {
      write(observation, critic.data.observation ?? flat, 0);
      critic.run();
      return critic.outputs.value[0] * rewardScale(learner.rewardStats);
    },
  };
}

/**
 * A bot that chooses each move by a tree search, guided by the policy and the critic of an agent or of its exported
 * module. The game needs `getState` and `setState`, and must hide nothing.
 */
export function searchPlayer(
  policy: Agent<unknown> | { searchPlayer(options?: SearchOptions): unknown },
  options?: SearchOptions,
): SearchBot {
  if (hasMethod(policy, 'searchPlayer') && 'searchPlayer' in policy) return policy.searchPlayer(options) as SearchBot;
  const { data: agent } = agentSchema.safeParse(policy);
  if (!agent) {
    throw new TypeError(
      hasMethod(policy, 'act')
        ? `${OWNER}: this module can't search. Export an agent with Discrete actions, a critic and no memory`
        : `${OWNER}: expected an agent or an exported module, got ${show(policy)}`,
    );
  }
  const reason = whyNoSearch(agent);
  if (reason) throw new TypeError(`${OWNER}: this agent can't search, since ${reason}`);
  return createSearch(evaluatorOf(agent), options);
}
