import { createPopulation, evaluateLlm, finetuneLlmReasoning, GRPO, gsm8kReward, ReasoningGym, SFT } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { captureWarnings } from '../support/helpers.js';
import { batchesOf, letterGym, tinyModel, trainedAgent } from '../support/llm.js';

const model = await tinyModel();
const toolModel = await tinyModel({
  chatTemplate:
    '{{ mood }}{% for tool in tools or [] %}{{ tool.function.name }}{% endfor %}' +
    '{% for message in messages %}{{ message.content }}{% endfor %}',
});
const HP = { groupSize: 4, maxNewTokens: 3 };
const mean = (values) => values.reduce((total, value) => total + value, 0) / values.length;
const gymOf = (rewards, options = {}) => letterGym({ rewardFn: undefined, rewards, ...options });
const agentOf = (hp = {}, more = {}) =>
  createPopulation(GRPO, { model, size: 1, seed: 1, hp: { ...HP, ...hp }, ...more })[0];
const lengthOf = (text) => text.length;

/** One iteration's rollouts, and the metrics of its generation. */
async function iterate(env, hp = {}) {
  const metrics: Record<string, number> = {};
  const onGeneration = ({ members }) => void Object.assign(metrics, members[0].metrics);
  const [batch] = await batchesOf(() =>
    finetuneLlmReasoning({ pop: [agentOf(hp)], env, maxSteps: 1, onGeneration, workers: 0, verbose: false }),
  );
  return { metrics, rollouts: batch.map(({ group, turns: [turn] }) => ({ group, ...turn })) };
}

describe('several rewards', () => {
  it('are summed by weight and logged unweighted, and are told the token count and the ending', async () => {
    const env = gymOf([
      { name: 'tokens', fn: (_text, _answer, _question, _row, { tokenCount }) => tokenCount, weight: -0.5 },
      { name: 'ended', fn: (_text, _answer, _question, _row, { finish }) => finish === 'end' },
      { name: 'watched', fn: () => 7, weight: 0 },
    ]);
    const { metrics, rollouts } = await iterate(env, { groupSize: 16, maxNewTokens: 20, temperature: 9 });
    const [end] = model.tokenizer.encode('<end>');
    const ended = rollouts.map(({ completion }) => Number(completion.at(-1) === end));
    expect(new Set(ended).size).toBe(2);
    expect(rollouts.map(({ reward }) => reward)).toEqual(
      rollouts.map(({ completion }, i) => ended[i] - 0.5 * completion.length),
    );
    expect(metrics).toMatchObject({
      'reward.tokens': metrics.length,
      'reward.ended': mean(ended),
      'reward.watched': 7,
      'evalReward.tokens': metrics.evalLength,
      'evalReward.ended': 1 - metrics.evalTruncated,
    });
  });

  it('leave a null out of the sum and of its mean', async () => {
    const some = (_text, answer) => (answer === 'x' ? 4 : null);
    const env = gymOf([
      { name: 'some', fn: some },
      { name: 'all', fn: () => 1 },
    ]);
    const { samples, metrics } = await evaluateLlm(agentOf(), env);
    expect(samples.map(({ reward }) => reward)).toEqual([5, 1, 1, 5, 1, 1]);
    expect(metrics).toMatchObject({ 'evalReward.some': 4, 'evalReward.all': 1, evalFailed: 0 });
  });

  it.each([
    [{ fn: () => undefined }, /bad: a reward must be a finite number, got undefined/],
    [{ fn: () => null }, /every reward gave null/],
    [{ fn: () => 1e308, weight: 10 }, /weighted sum is Infinity/],
    [{ fn: () => [1], group: true }, /bad: a group reward must give a list of 2 values, got \[ 1 \]/],
    [{ fn: () => new Array(2), group: true }, /bad: a reward must be a finite number/],
    [{ fn: () => new Promise(() => {}), group: true }, /bad: it gave no answer within 0.01 s/],
  ])('name the one that fails: %#', async (reward, message) => {
    captureWarnings();
    await expect(evaluateLlm(agentOf(), gymOf([{ name: 'bad', ...reward }], { rewardTimeout: 0.01 }))).rejects.toThrow(
      message,
    );
  });

  const good = { name: 'a', fn: lengthOf };
  it.each([
    [{ rewards: [good], rewardFn: lengthOf }, /rewardFn or rewards, not both/],
    [{}, /give rewardFn or rewards/],
    [{ rewards: [] }, /rewards/],
    [{ rewards: [good, good] }, /rewards must each have a name of their own/],
    [{ rewards: [{ ...good, name: 'a,b' }] }, /name must be letters/],
    [{ rewards: [{ ...good, weight: Number.NaN }] }, /weight/],
    [{ rewards: [{ ...good, weight: 0 }] }, /weight that is not 0/],
    [{ rewards: [{ ...good, fn: { module: 'nowhere.js' } }] }, /the reward a.*nowhere\.js/],
  ])('are checked when the gym is made: %#', (options, message) => {
    expect(() => letterGym({ rewardFn: undefined, ...options })).toThrow(message);
  });
});

describe('a group reward', () => {
  it("scores a row's completions in one call, and its failure drops only that row", async () => {
    const warnings = captureWarnings();
    const calls = [];
    const fn = (texts, _answer, question, _row, details) => {
      if (question < '8' && calls.push({ texts, details }) === 2) throw new Error('no verdict');
      return texts.map((_, i) => i);
    };
    const { rollouts } = await iterate(gymOf([{ name: 'rank', fn, group: true, weight: 2 }]));
    expect(calls.map(({ texts, details }) => [texts.length, details.length])).toEqual(Array(6).fill([4, 4]));
    expect(rollouts.map(({ group, reward }) => [group, reward])).toEqual(
      [0, 2, 3, 4, 5].flatMap((group) => [0, 2, 4, 6].map((reward) => [group, reward])),
    );
    expect(rollouts.slice(0, 4).map(({ completion }) => model.tokenizer.decode(completion))).toEqual(calls[0].texts);
    expect(warnings).toEqual([expect.stringMatching(/a reward failed on row \d+ .*: rank: no verdict/)]);
  });

  it.each(['base', 'initial'])("sees a held-out answer beside the %s policy's, in turns first", async (policy) => {
    const from = trainedAgent(SFT, model, {}, 2);
    const start = agentOf({ referencePolicy: policy }, { from });
    const { weights } = trainedAgent(SFT, model, {}, 3).state.adapter;
    const agent = start.copy({ ...start.state, adapter: { ...start.state.adapter, weights } });
    const seen = [];
    const fn = (texts) => seen.push(texts) && [10, 20];
    const { samples } = await evaluateLlm(agent, gymOf([{ name: 'judge', fn, group: true }]));
    const questions = samples.map(({ row }) => row.question);
    const [own, initial, base] = await Promise.all(
      [agent, from, model].map((each) => each.generate(questions, { maxNewTokens: 3 })),
    );
    expect(new Set([own, initial, base].map(String)).size).toBe(3);
    const reference = { initial, base }[policy];
    expect(seen).toEqual(own.map((text, i) => (i % 2 ? [reference[i], text] : [text, reference[i]])));
    expect(samples.map(({ reward }) => reward)).toEqual([10, 20, 10, 20, 10, 20]);
  });
});

describe("a ReasoningGym's rows", () => {
  const argumentsFor = async (rows) => {
    const seen = [];
    const rewardFn = (_text, answer, question) => seen.push([question, answer]);
    const env = new ReasoningGym({ trainDataset: rows, testDataset: rows, rewardFn });
    const { samples } = await evaluateLlm(agentOf(), env);
    return { seen, completions: samples.map(({ completion }) => completion) };
  };

  it("may have TRL's prompt, as text or as messages, and no answer", async () => {
    const warnings = captureWarnings();
    const messages = [{ role: 'user', content: '34' }];
    const { seen, completions } = await argumentsFor([{ prompt: '12' }, { prompt: messages }]);
    expect(seen).toEqual([
      ['12', undefined],
      [messages, undefined],
    ]);
    expect(completions).toEqual(await model.generate(['12', '34'], { maxNewTokens: 3 }));
    expect(warnings).toEqual([]);
  });

  it('prefer a question to a prompt, and get a warning where only some have an answer', async () => {
    const warnings = captureWarnings();
    const { seen } = await argumentsFor([
      { question: '1', prompt: '2', Answer: 'x' },
      { question: '3', Answer: null },
    ]);
    expect(seen).toEqual([
      ['1', 'x'],
      ['3', null],
    ]);
    expect(warnings[0]).toMatch(/1 of the 2 rows of trainDataset have no answer.*row 2/);
  });

  it("show the model their own tools or else the gym's, with the gym's template variables", async () => {
    const warnings = captureWarnings();
    const [a, b] = ['a', 'b'].map((name) => [{ type: 'function', function: { name } }]);
    const rows = [a, JSON.stringify(a), null, 'hammer'].map((tools) => ({ prompt: '1', tools }));
    const options = { batchSize: 4, rewardFn: lengthOf, tools: b, templateVariables: { mood: 'x' } };
    const train = (trainDataset) =>
      finetuneLlmReasoning({
        pop: [agentOf({ groupSize: 2 }, { model: toolModel })],
        env: new ReasoningGym({ trainDataset, testDataset: rows, ...options }),
        ...{ maxSteps: 1, workers: 0, verbose: false },
      });
    const [batch] = await batchesOf(() => train(rows));
    const prompts = batch.map(({ turns }) => toolModel.tokenizer.decode(turns[0].prompt)).sort();
    expect(prompts).toEqual([...Array(4).fill('xa1'), ...Array(4).fill('xb1')]);
    expect(warnings.join()).toMatch(/tools holds no function schemas/);
    await expect(train([...rows, { prompt: '2', tools: '[{"name": ' }])).rejects.toThrow(
      /row 5 of trainDataset.* tools must be/,
    );
  });

  it('need an answer for a built-in reward', () => {
    const rows = [{ prompt: '1', solution: '2' }];
    const rewards = [{ name: 'correct', fn: gsm8kReward }];
    expect(() => new ReasoningGym({ trainDataset: rows, testDataset: rows, rewards })).toThrow(/no column "answer"/);
  });
});
