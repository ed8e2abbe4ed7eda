import {
  createPopulation,
  DPO,
  evaluateLlm,
  finetuneLlmPreference,
  finetuneLlmReasoning,
  finetuneLlmSft,
  GRPO,
  LLMPPO,
  LLMREINFORCE,
  Random,
  SFT,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { sequencesOf } from '#src/llm/examples.js';
import { packGroups } from '#src/llm/packing.js';
import { startsWithClass } from '../modules/hint.js';
import { captureWarnings } from '../support/helpers.js';
import {
  letterGym,
  lossOf,
  pairGym,
  plainLogProbs,
  responseGym,
  tinyModel,
  trainedAgent,
  withWeights,
} from '../support/llm.js';
import { TINY_END } from '../support/tiny-model.js';

const model = await tinyModel();
const sum = (values) => values.reduce((total, value) => total + value, 0);

async function rollouts(agent, rewardOf = (i) => i % 3) {
  const prompts = ['12', 'the long one', 'q'].flatMap((prompt) => Array(4).fill(prompt));
  const turns = await agent.complete(prompts, {
    temperature: agent.hp.temperature ?? 1,
    seed: 1,
    maxNewTokens: 9,
    stop: [...'aeiou'],
  });
  return turns.map((turn, i) => ({ group: prompts[i], turns: [{ ...turn, reward: rewardOf(i) }] }));
}

async function batchFor(agent) {
  const batch = await rollouts(agent);
  const turns = batch.map(({ turns: [turn] }) => turn);
  if (agent.algorithm === DPO) return [0, 2, 4, 8].map((i) => ({ chosen: turns[i], rejected: turns[i + 1] }));
  return agent.algorithm === SFT ? turns : batch;
}

describe.each([
  ['GRPO', GRPO, { beta: 0.3, temperature: 0.7 }],
  ['GSPO', GRPO, { objective: 'gspo', average: 'sequence' }],
  ['LLMPPO', LLMPPO, { beta: 0.1, gaeLambda: 0.9 }],
  ['LLMREINFORCE', LLMREINFORCE, { beta: 0.1 }],
  ['DPO', DPO, { nllCoef: 0.2 }],
  ['SFT', SFT, {}],
])('%s', (_, algorithm, hp) => {
  const agent = trainedAgent(algorithm, model, hp);

  it('has the gradient that finite differences give', async () => {
    const batch = await batchFor(agent);
    const { gradient } = await lossOf(agent, batch);
    const random = new Random(1);
    const direction = gradient.map((value) => Math.sign(value) * random.uniform());
    const moved = (by) =>
      withWeights(
        agent,
        agent.state.adapter.weights.map((weight, i) => weight + by * direction[i]),
      );
    const slope =
      ((await lossOf(agent, batch, moved(1e-4))).loss - (await lossOf(agent, batch, moved(-1e-4))).loss) / 2e-4;
    expect(slope / sum(gradient.map((value, i) => value * direction[i]))).toBeCloseTo(1, 1.5);
  });

  it('has the same loss and gradient however the batch is cut', async () => {
    const batch = await batchFor(agent);
    const [whole, cut] = [
      await lossOf(agent, batch),
      await lossOf(agent.clone({ hp: { microBatchTokens: 1 } }), batch),
    ];
    expect(cut.loss).toBeCloseTo(whole.loss, 5);
    expect(cut.gradient).toBeAllClose(whole.gradient, { absolute: 2e-6, relative: 1e-4 });
    expect(cut.gradient).not.toEqual(whole.gradient);
  });
});

describe('on the tiny model, for each of three seeds', () => {
  const lora = { targetModules: 'all-linear' };
  // A random model explores only at a high temperature. One answer for every question would score 1/3.
  const hp = { lr: 5e-3, groupSize: 16, maxNewTokens: 1, temperature: 5 };
  const gym = () =>
    letterGym({ batchSize: 12, rewardFn: (text, answer) => startsWithClass(text, 'xyz'.indexOf(answer)) });
  it.each([
    ['GRPO', GRPO, finetuneLlmReasoning, gym, hp, 1],
    ['LLMPPO', LLMPPO, finetuneLlmReasoning, gym, hp, 1],
    ['LLMREINFORCE', LLMREINFORCE, finetuneLlmReasoning, gym, hp, 1],
    ['DPO', DPO, finetuneLlmPreference, pairGym, { lr: 3e-3 }, 1],
    ['SFT', SFT, finetuneLlmSft, responseGym, { lr: 3e-3 }, -0.2],
  ])('%s raises its fitness on held-out rows', async (_, algorithm, finetune, gym, hp, target) => {
    captureWarnings();
    for (const seed of [1, 2, 3]) {
      const pop = createPopulation(algorithm, { model, size: 1, seed, hp, lora });
      const before = await evaluateLlm(pop[0], gym());
      const { elite } = await finetune({ pop, env: gym(), maxSteps: 300, target, workers: 0, verbose: false });
      expect((await evaluateLlm(elite, gym())).fitness).toBeGreaterThanOrEqual(Math.max(target, before.fitness + 0.4));
    }
  });
});

describe('what carries loss', () => {
  const first = { prompt: [3, 7, 1, 4], completion: [20, 21, TINY_END] };
  const second = { prompt: [...first.prompt, ...first.completion, 5, 9, 9, 1, 4], completion: [22, TINY_END] };

  it("is the model's own tokens, the end token included, whatever else is in the batch", async () => {
    const agent = trainedAgent(SFT, model);
    const turns = [first, second, { prompt: [3], completion: Array(40).fill(8) }];
    const logProbs = (await Promise.all(turns.map((turn) => plainLogProbs(agent, turn)))).flat();
    expect((await lossOf(agent, turns)).loss).toBeCloseTo(-sum(logProbs) / 45, 5);
    const scored = (groups) => agent.learner.logProbs({ groups, withAdapter: true });
    expect((await scored([turns.toReversed()]))[2]).toEqual((await scored([[first]]))[0]);
  });

  it('leaves out what lies between turns, and starts a new segment when the history was rewritten', async () => {
    const rewritten = { prompt: [3, 8, 1, 4], completion: [23] };
    expect(sequencesOf([first, second, rewritten]).map((sequence) => sequence.completionPositions)).toEqual([
      [4, 5, 6, 12, 13],
      [4],
    ]);
    const turns = [first, second, rewritten].map((turn) => ({ ...turn, reward: 0 }));
    expect((await lossOf(trainedAgent(GRPO, model), [{ group: 0, turns }])).segments).toBe(2);
  });

  it("computes a group's prompt once, within the limit of a micro-batch", () => {
    const group = (token) =>
      [1, 2, 3, 4].map((i) => sequencesOf([{ prompt: Array(50).fill(token), completion: [i, i, i] }]));
    const sizes = (limit) => packGroups([group(7), group(8)], limit).map(({ tree }) => tree.size);
    expect([sizes(200), sizes(110), sizes(55), sizes(1).length]).toEqual([[116], [58, 58], [54, 54, 54, 54], 8]);
  });
});

describe('GRPO', () => {
  it('takes the policy, old and reference log-probabilities at the sampling temperature', async () => {
    const agent = trainedAgent(GRPO, model, { temperature: 0.5, beta: 1, clipCoef: 1e-4 });
    const batch = await rollouts(agent);
    const { kl, clipFraction } = await lossOf(agent, batch);
    expect(clipFraction).toBe(0);
    const gaps = [];
    for (const {
      turns: [turn],
    } of batch)
      gaps.push(...(await plainLogProbs(model, turn, 0.5)).map((reference, i) => reference - turn.logProbs[i]));
    expect(kl / (sum(gaps.map((gap) => Math.exp(gap) - gap - 1)) / gaps.length)).toBeCloseTo(1, 4);
  });

  it.each([
    [true, [-0.5, -0.5, -0.5, 1.5]],
    [false, [-1, -1, -1, 3]],
  ])('with scaleRewards %s gives the rewards 1, 1, 1, 5 the advantages %o', async (scaleRewards, expected) => {
    const agent = trainedAgent(GRPO, model, { scaleRewards });
    const { examples } = await lossOf(agent, await rollouts(agent, (i) => (i === 3 ? 5 : i < 4 ? 1 : 100 * i)));
    expect(examples.slice(0, 4).map(({ sequences }) => sequences[0].columns.advantages[0])).toBeAllClose(expected, {
      absolute: 1e-6,
    });
  });

  it('gives groups of equal rewards no gradient and no NaN, logs their share, and warns when it is all', async () => {
    const agent = trainedAgent(GRPO, model);
    const { gradient, loss, flatGroups } = await lossOf(agent, await rollouts(agent, () => 0.1));
    expect([gradient.every((value) => value === 0), loss, flatGroups]).toEqual([true, 0, 1]);
    expect((await agent.learn(await rollouts(agent, (i) => Number(i === 0)))).flatGroups).toBeCloseTo(2 / 3);
    const warnings = captureWarnings();
    const pop = [agent.clone({ hp: { maxNewTokens: 1 } })];
    await finetuneLlmReasoning({ pop, env: letterGym({ rewardFn: () => 1 }), maxSteps: 1, workers: 1, verbose: false });
    expect(warnings).toContainEqual(expect.stringMatching(/nearly every group/));
  });
});

it('DPO is the plain sigmoid loss unless nllCoef is set', async () => {
  const agent = trainedAgent(DPO, model, { beta: 0.3 });
  const [pair] = await batchFor(agent);
  const gain = async (turn) => sum(await plainLogProbs(agent, turn)) - sum(await plainLogProbs(model, turn));
  const plain = Math.log1p(Math.exp(-0.3 * ((await gain(pair.chosen)) - (await gain(pair.rejected)))));
  const nll = -sum(await plainLogProbs(agent, pair.chosen)) / pair.chosen.completion.length;
  expect((await lossOf(agent, [pair])).loss).toBeCloseTo(plain, 5);
  expect((await lossOf(agent.clone({ hp: { nllCoef: 2 } }), [pair])).loss).toBeCloseTo(plain + 2 * nll, 4);
});

it("LLMPPO's value head learns the discounted return of each turn", async () => {
  const [agent] = createPopulation(LLMPPO, {
    model,
    size: 1,
    seed: 1,
    hp: { lr: 0.01, gamma: 0.5, credit: 'turn', updateEpochs: 10 },
  });
  const turns = [
    { prompt: [3, 7], completion: [20, 21], reward: 1 },
    { prompt: [3, 7, 20, 21, 9], completion: [22], reward: -4 },
  ];
  for (let i = 0; i < 30; i++) await agent.learn([{ group: 0, turns }]);
  const { examples } = await lossOf(agent, [{ group: 0, turns }]);
  expect(examples[0].sequences[0].columns.values).toBeAllClose([-1, -1, -4], { absolute: 0.2 });
});

it('a changed lr reaches the update, and learning leaves a clone as it was', async () => {
  const agent = trainedAgent(SFT, model, { lr: 1e-3, batchSize: 12 });
  const [before, batch] = [agent.state.adapter.weights.slice(), await batchFor(agent)];
  const largestStep = async (copy) => {
    await copy.learn(batch);
    return Math.max(...copy.state.adapter.weights.map((weight, i) => Math.abs(weight - before[i])));
  };
  expect([await largestStep(agent.clone()), await largestStep(agent.clone({ hp: { lr: 4e-3 } }))]).toBeAllClose(
    [1e-3, 4e-3],
    { absolute: 1e-6 },
  );
  expect(agent.state.adapter.weights).toEqual(before);
  const stepwise = agent.clone({ hp: { batchSize: 5, updateEpochs: 2 } });
  await stepwise.learn(batch);
  expect([stepwise.steps, stepwise.state.adapter.updates]).toEqual([1, 6]);
  await expect(agent.learn([{ prompt: [1], completion: [999] }])).rejects.toThrow(
    /batch.0.completion must be a list of 1 to 256 token ids/,
  );
});
