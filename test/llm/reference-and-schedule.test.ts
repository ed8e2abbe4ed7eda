import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  AgentTrainer,
  createPopulation,
  DPO,
  evaluateLlm,
  finetuneLlmPreference,
  finetuneLlmReasoning,
  finetuneLlmSft,
  GRPO,
  GuessNumberEnv,
  LLMPPO,
  LLMREINFORCE,
  loadAgent,
  loadModel,
  Mutations,
  SFT,
} from 'finch-rl';
import { describe, expect, it, vi } from 'vitest';
import { bitsOf, captureWarnings, ROOT, scratch } from '../support/helpers.js';
import { letterGym, pairGym, responseGym, tinyModel, trainedAgent } from '../support/llm.js';

const model = await tinyModel();
const from = trainedAgent(SFT, model);
const start = from.state.adapter.weights;
const QUIET = { workers: 0, verbose: false };
const INITIAL = { referencePolicy: 'initial' };
const SAMPLING = { groupSize: 4, maxNewTokens: 3, beta: 0.5 };
const popOf = (algorithm, hp, more = {}) => createPopulation(algorithm, { model, from, size: 1, seed: 1, hp, ...more });
const TURN = { prompt: [5, 6], completion: [7, 8] };
const PAIRS = [{ chosen: TURN, rejected: { ...TURN, completion: [9] } }];

describe('with the initial adapter as the reference', () => {
  it.each([GRPO, LLMPPO, LLMREINFORCE])('the KL divergence of $name starts at 0, and then grows', async (algorithm) => {
    const batch = [1, 0].map((reward) => ({ group: 0, turns: [{ ...TURN, completion: [7 + reward], reward }] }));
    const [[agent], [plain]] = [INITIAL, {}].map((hp) => popOf(algorithm, { ...SAMPLING, lr: 0.01, ...hp }));
    expect((await plain.learn(batch)).kl).toBeGreaterThan(1e-3);
    expect((await agent.learn(batch)).kl).toBeCloseTo(0, 9);
    expect((await agent.learn(batch)).kl).toBeGreaterThan(1e-4);
    expect(agent.state.adapter.reference).toEqual(start);
  });

  it('DPO starts from a tie, also where initHp asks for it', async () => {
    expect((await evaluateLlm(popOf(DPO, INITIAL)[0], pairGym())).metrics.evalMargin).toBe(0);
    expect((await evaluateLlm(popOf(DPO, {})[0], pairGym())).metrics.evalMargin).not.toBe(0);
    const options = { pop: popOf(DPO, {}), env: pairGym(), maxSteps: 1, initHp: INITIAL, ...QUIET };
    expect((await finetuneLlmPreference(options)).elite.state.adapter.reference).toEqual(start);
  });

  it('AgentTrainer keeps the adapter of model.adapter', async () => {
    captureWarnings();
    const folder = scratch();
    await from.save(folder);
    const config = {
      model: { name: model.name, adapter: folder },
      algorithm: { ...SAMPLING, ...INITIAL },
      ...{ 'population.size': 1, 'training.maxSteps': 1, 'rollout.maxTurns': 1, 'tracking.verbose': false, workers: 0 },
    };
    const rows = [{ secret: 1 }];
    const trainer = new AgentTrainer({ envClass: GuessNumberEnv, trainDataset: rows, valDataset: rows, config });
    const onGeneration = vi.fn();
    const { elite } = await trainer.train({ onGeneration });
    expect(onGeneration.mock.calls[0][0].members[0].metrics.kl).toBeCloseTo(0, 9);
    expect(elite.state.adapter.reference).toEqual(start);
  });

  it('a saved agent learns on as the original does, unless its adapter was replaced', async () => {
    const [agent] = popOf(DPO, { ...INITIAL, lr: 0.01 });
    await agent.learn(PAIRS);
    const [folder, other] = [scratch(), scratch()];
    await agent.save(folder);
    expect(await (await loadAgent(folder, { model })).learn(PAIRS)).toEqual(await agent.learn(PAIRS));

    const warnings = captureWarnings();
    await agent.save(other);
    cpSync(join(other, 'adapter_model.safetensors'), join(folder, 'adapter_model.safetensors'));
    expect((await loadAgent(folder, { model })).state.adapter.reference).toEqual(agent.state.adapter.weights);
    expect(warnings).toEqual([expect.stringMatching(/it becomes the reference policy/)]);
  });

  it('a stored agent and checkpoint open', async () => {
    const fixture = (name) => join(ROOT, 'test/fixtures/formats', name);
    const agent = await loadAgent(fixture('llm-reference-agent-v1'), { model: await loadModel(fixture('tiny-model')) });
    const { evalMargin } = JSON.parse(readFileSync(fixture('llm-reference-v1.json'), 'utf8'));
    expect((await evaluateLlm(agent, pairGym())).metrics.evalMargin).toBeCloseTo(evalMargin, 4);
    const resume = fixture('llm-reference-checkpoint-v1.safetensors');
    const { elite } = await finetuneLlmPreference({ pop: [agent], env: pairGym(), resume, maxSteps: 2, ...QUIET });
    expect(elite.state.adapter).toEqual(agent.state.adapter);
  });

  it('a run refuses members whose references differ', async () => {
    const pop = [...popOf(DPO, INITIAL), ...popOf(DPO, INITIAL, { from: trainedAgent(SFT, model, {}, 2) })];
    await expect(finetuneLlmPreference({ pop, env: pairGym(), ...QUIET })).rejects.toThrow(
      /members 0 and 1 have different reference policies/,
    );
  });
});

it('a reference, a schedule, weight decay and a judge give the same bits on workers and across a resume', async () => {
  const hp = { ...SAMPLING, ...INITIAL, warmupSteps: 0.3, lrSchedulerType: 'cosine', weightDecay: 0.1 };
  const rewards = [
    { name: 'short', fn: (_text, _answer, _question, _row, { tokenCount }) => -tokenCount, weight: 0.1 },
    { name: 'rank', fn: (texts) => texts.map((text) => texts.toSorted().indexOf(text)), group: true },
  ];
  const env = letterGym({ rewardFn: undefined, rewards, batchSize: 2 });
  const options = { pop: popOf(LLMPPO, hp, { size: 2 }), env, maxSteps: 6, evoSteps: 2, ...QUIET };
  const train = async (more) => bitsOf(await finetuneLlmReasoning({ ...options, mutation: new Mutations(), ...more }));
  const checkpointPath = scratch();
  const expected = await train({});
  await train({ checkpointPath, checkpointSteps: 2 });
  expect(await train({ resume: join(checkpointPath, 'step-000000002.safetensors'), workers: 2 })).toEqual(expected);
});

describe('a schedule', () => {
  const ratesOf = async (options) => {
    const rates = [];
    const onGeneration = ({ members }) => void rates.push(members[0].metrics.learningRate);
    const { population } = await finetuneLlmSft({
      env: responseGym(),
      evoSteps: 1,
      onGeneration,
      ...QUIET,
      ...options,
    });
    return { rates, population };
  };

  it("follows the member's own steps to the end of its run, or to decaySteps", async () => {
    const hp = { lr: 0.5, warmupSteps: 2, lrSchedulerType: 'linear' };
    const first = await ratesOf({ pop: popOf(SFT, hp), maxSteps: 4 });
    expect(first.rates).toEqual([0, 0.25, 0.5, 0.25]);
    expect((await ratesOf({ pop: first.population, maxSteps: 2 })).rates).toEqual([0.25, 0.125]);
    const pop = popOf(SFT, { ...hp, warmupSteps: 0, decaySteps: 2, minLrRatio: 0.5 });
    expect((await ratesOf({ pop, maxSteps: 4 })).rates).toEqual([0.5, 0.375, 0.25, 0.25]);
  });

  it('is refused where it has no length, or no decay for its settings', async () => {
    await expect(popOf(SFT, { lrSchedulerType: 'cosine' })[0].learn([TURN])).rejects.toThrow(/needs hp.decaySteps/);
    await expect(popOf(SFT, { warmupSteps: 0.1 })[0].learn([TURN])).rejects.toThrow(/must be a number of iterations/);
    expect(() => popOf(SFT, { minLrRatio: 0.1 })).toThrow(/hp.minLrRatio needs a decay/);
  });
});
