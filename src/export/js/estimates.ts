// What a module computes besides an action: the probabilities of the choices, and the critic's value.
import { NoProbabilities, traceProbabilities } from '../../agent/acting/probabilities.js';
import { traceValue } from '../../agent/acting/values.js';
import type { Agent } from '../../agent/agent.js';
import { rewardScale } from '../../agent/member/normalizers.js';
import { MEMORY } from '../../agent/tracing/network-call.js';
import type { Tracer } from '../../agent/tracing/tracer.js';
import { type Recorded, type Tensor, tf } from '../../engine/index.js';
import { Unsupported } from '../../engine/view.js';
import { whyNoSearch } from '../../games/search.js';
import { lower } from '../lower/index.js';
import { filled, type Node, topologicalOrder } from '../node.js';
import type { Policy } from '../policy.js';

/** Each is undefined if the agent lacks it, or if it needs an operation that can't be exported. */
export interface Estimates {
  probabilities: Node | undefined;
  value: Node | undefined;
  /** The discount of a search. */
  gamma: number | undefined;
}

export function estimatesOf(agent: Agent<unknown>, { operandNode }: Policy): Estimates {
  const { learner, state } = agent;
  const nodeFor = (build: (tracer: Tracer) => Tensor): Node | undefined => {
    try {
      const trace = learner.record((tracer) => ({ result: build(tracer) }));
      // As in `agent.value`, a critic's LSTM starts from zeros.
      const nodeOf = lower(trace, (name, tensor) =>
        name.startsWith(`data/${MEMORY}`) ? filled(0, tensor.shape) : operandNode(name, tensor),
      );
      const node = nodeOf(trace.outputs.get('result') as Recorded);
      return topologicalOrder([node]).some(({ op }) => op === 'unsupported') ? undefined : node;
    } catch (error) {
      if (error instanceof Unsupported || error instanceof NoProbabilities) return undefined;
      throw error;
    }
  };
  const probabilities = nodeFor((tracer) => traceProbabilities(tracer, state.replay?.epsilon ?? 0));
  const value =
    learner.definition.value && !learner.team
      ? nodeFor((tracer) => tf.mul(traceValue(tracer, 1).value, rewardScale(state.rewardStats)))
      : undefined;
  const canSearch = probabilities && value && !whyNoSearch(agent);
  return { probabilities, value, gamma: canSearch ? learner.numericHp('gamma') : undefined };
}
