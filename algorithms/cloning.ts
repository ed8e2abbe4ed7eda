// The losses with which `cloneBehavior` fits the algorithms that learn from replay.
import type { CloningBatch } from '../src/agent/algorithm/definition.js';
import { pick, type Tensor, tf } from '../src/engine/index.js';
import { maskScores } from '../src/nn/distributions.js';

/** The pseudo-Huber loss. Its gradient is at most 1, so returns of any size leave room for the policy's loss. */
function returnLoss(value: Tensor, batch: CloningBatch): Tensor {
  return tf.mean(tf.sub(tf.sqrt(tf.add(tf.square(tf.sub(value, batch.return)), 1)), 1));
}

/** Makes the recorded action's Q-value its return, and pushes the other actions' below it. `q` is [rows, actions]. */
export function cloneQValues(q: Tensor, batch: CloningBatch) {
  const action = tf.reshape(batch.action, [-1]);
  const policyLoss = tf.neg(tf.mean(pick(tf.logSoftmax(maskScores(q, batch.actionMask)), action)));
  const valueLoss = returnLoss(pick(q, action), batch);
  return { loss: tf.add(policyLoss, tf.mul(valueLoss, 0.1)), policyLoss, valueLoss };
}

/** Moves an actor's `action` to the recorded one, and each critic's value of the recorded one to its return. */
export function cloneActorCritic(action: Tensor, values: readonly Tensor[], batch: CloningBatch) {
  const policyLoss = tf.mean(tf.square(tf.sub(action, batch.action)));
  const valueLoss = tf.addN(values.map((value) => returnLoss(value, batch)));
  return { loss: tf.add(policyLoss, valueLoss), policyLoss, valueLoss };
}
