import { GRPO } from 'finch-rl';
import { expect, it } from 'vitest';
import { Decoder } from '#src/llm/decoder.js';
import { captureWarnings } from '../support/helpers.js';
import { letterGym, tinyModel, trainedAgent } from '../support/llm.js';

const model = await tinyModel();

it("scores alike in the session that trained and in a new one that is given that session's failures", async () => {
  captureWarnings();
  // One held-out row fails, and so scores the lowest reward so far, which only training rows earn.
  const rewardFn = (completion, _answer, question) => {
    if (question === '80') throw new Error('no reward');
    return question < '80' ? -5 : completion.length;
  };
  const settings = { model, seed: 1, evalRows: 6, maxReward: undefined, training: true };
  const gym = await letterGym({ rewardFn }).open(settings);
  const { learner, id, state } = trainedAgent(GRPO, model, { groupSize: 2, maxNewTokens: 3 });
  const member = { policy: learner, id, hp: state.hp, signal: new AbortController().signal };

  const training = gym.session(member);
  await training.batch(0);
  const failures = structuredClone(training.failures);
  const together = await training.evaluate();
  expect(together.samples[0].reward).toBe(-5);

  Decoder.release(model.runtime);
  expect(await gym.session({ ...member, failures }).evaluate()).toEqual(together);
  expect(failures.rows).toBe(6);
  expect((await gym.session(member).evaluate()).samples[0].reward).toBe(0);
});
