import { existsSync, writeFileSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { defineAlgorithm, tf } from 'finch-rl';

export const scaledReward = (completion, answer, _question, _row, { scale }) => scale * completion.startsWith(answer);

/** Imitates the rewarded completions. Given `dieOnce`, the first worker to use it exits. */
export const imitation = ({ dieOnce } = {}) =>
  defineAlgorithm({
    name: 'Imitation',
    kind: 'llm-reasoning',
    hyperparameters: { weight: { default: 1, description: 'Scales the loss.' } },
    targets({ rollouts }) {
      if (dieOnce && !isMainThread && !existsSync(dieOnce)) {
        writeFileSync(dieOnce, '');
        process.exit(1);
      }
      return rollouts.map(({ steps, logProbs }) => ({ earned: logProbs.map(() => steps[0].return) }));
    },
    loss: ({ batch, hp }) => tf.mul(tf.neg(hp.weight), batch.tokenMean(tf.mul(batch.earned, batch.logProbs))),
  });
