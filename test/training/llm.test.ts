import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parse } from 'csv-parse/sync';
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
  loadAgent,
  loadModel,
  Mutations,
  makeEnv,
  PPO,
  SFT,
  TrainingError,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it, vi } from 'vitest';
import { bitsOf, captureWarnings, moduleUrl, ROOT, scratch } from '../support/helpers.js';
import { batchesOf, letterGym, pairGym, responseGym, startsRight, tinyModel, trainedAgent } from '../support/llm.js';
import { TINY_TOKENS } from '../support/tiny-model.js';

const model = await tinyModel();
const other = await tinyModel({ seed: 2 });
const HP = { groupSize: 4, maxNewTokens: 3 };
const QUIET = { workers: 0, verbose: false };
const byLength = (completion) => completion.length + completion.charCodeAt(0) / 100 || 0;

const popOf = (size = 2, hp = {}, algorithm = GRPO) =>
  createPopulation(algorithm, { model, size, seed: 1, hp: { ...HP, ...hp } });
const run = async (gym = {}, options = {}) =>
  finetuneLlmReasoning({ pop: popOf(), env: letterGym({ rewardFn: byLength, ...gym }), ...QUIET, ...options });

describe('the result is the same to the bit', () => {
  const slowly = async (completion) => setTimeout(Math.random() * 3, byLength(completion));
  it.each([
    [
      'GRPO',
      GRPO,
      finetuneLlmReasoning,
      () => letterGym({ rewardFn: slowly, stop: 'e' }),
      { ...HP, beta: 0.1, batchSize: 10 },
    ],
    ['LLMPPO', LLMPPO, finetuneLlmReasoning, () => letterGym({ rewardFn: byLength }), HP],
    ['LLMREINFORCE', LLMREINFORCE, finetuneLlmReasoning, () => letterGym({ rewardFn: byLength }), HP],
    ['DPO', DPO, finetuneLlmPreference, pairGym, {}],
    ['SFT', SFT, finetuneLlmSft, responseGym, {}],
  ])('across worker counts and a resume, for %s', async (name, algorithm, finetune, gym, hp) => {
    const pop = createPopulation(algorithm, { model, size: 3, seed: 1, hp });
    const train = async (options) =>
      bitsOf(
        await finetune({
          pop,
          env: gym(),
          maxSteps: 6,
          evoSteps: 2,
          mutation: new Mutations({ none: 0 }),
          ...QUIET,
          ...options,
        }),
      );
    const expected = await train({});
    expect(expected.members[2].mutation).not.toBe('none');
    const checkpointPath = scratch();
    await train({ maxSteps: 4, checkpointPath, checkpointSteps: 2, workers: name === 'GRPO' ? 1 : 0 });
    expect(await train({ resume: join(checkpointPath, 'step-000000002.safetensors'), workers: 2 })).toEqual(expected);
    expect(await train({ resume: checkpointPath })).toEqual(expected);
  });

  it("when a worker dies, for a user's algorithm and a reward given by module", async () => {
    const warnings = captureWarnings();
    const module = moduleUrl('llm.js');
    const train = async (options, workers) => {
      const pop = await createPopulation(
        { module, exportName: 'imitation', options },
        { model, size: 2, seed: 1, hp: { ...HP, groupSize: 32 } },
      );
      return bitsOf(
        await run({ rewardFn: { module, exportName: 'scaledReward', options: { scale: 2 } } }, { pop, workers }),
      );
    };
    const expected = await train({}, 0);
    expect(expected.members[0].adapter.m.some((moment) => moment !== 0)).toBe(true);
    expect(await train({ dieOnce: join(scratch(), 'died') }, 2)).toEqual(expected);
    expect(warnings).toEqual([expect.stringMatching(/a worker died/)]);
  });
});

describe('a gym', () => {
  it('trains on the ids that were sampled, also where their text would be split otherwise', async () => {
    const texts = [];
    const pop = popOf(1, { groupSize: 64, maxNewTokens: 150, temperature: 9 });
    const [batch] = await batchesOf(() => run({ rewardFn: (text) => texts.push(text) }, { pop, maxSteps: 1 }));
    const ids = batch.map(({ turns }) => turns[0].completion);
    expect(ids.map((completion) => model.tokenizer.decode(completion))).toEqual(texts.slice(0, ids.length));
    const plain = ids.map((completion) => completion.filter((id) => !/^<\w+>$/.test(TINY_TOKENS[id])));
    expect(plain.some((completion, i) => model.tokenizer.encode(texts[i]).length < completion.length)).toBe(true);
  });

  it('shows all members the same batches and held-out rows, however often they are scored', async () => {
    const questionsOf = async (options) => {
      const asked = [];
      const rewardFn = (_completion, _answer, question) => asked.push(question);
      await run({ rewardFn }, { evalRows: 4, ...options });
      return { train: asked.filter((question) => question < '8'), test: asked.filter((question) => question >= '8') };
    };
    const once = await questionsOf({});
    expect(once.train.slice(96)).toEqual(once.train.slice(0, 96));
    expect(new Set(once.train).size).toBe(24);
    const often = await questionsOf({ pop: popOf(1), evaluationInterval: 1 });
    expect(often.train).toEqual(once.train.slice(0, 96));
    expect([once.test, often.test]).toEqual([2, 4].map((times) => Array(times).fill(once.test.slice(0, 4)).flat()));
  });

  it("continues a template's last assistant message, and keeps braces in a row as text", async () => {
    const rows = [{ question: '{answer} $& {{', answer: 7, hint: 'h' }];
    const conversationTemplate = [
      { role: 'user', content: '{question}{hint} {{hint}} {"a":1}' },
      { role: 'assistant', content: 'so:' },
    ];
    const [[{ turns }]] = await batchesOf(() => run({ trainDataset: rows, testDataset: rows, conversationTemplate }));
    expect(model.tokenizer.decode(turns[0].prompt, { skipSpecialTokens: false })).toBe(
      '<user>{answer} <unk><unk> {{h {hint} {"a":1}<end><assistant>so:',
    );
  });

  it('counts and reports the rows that it leaves out, and cuts none', async () => {
    const warnings = captureWarnings();
    const trainDataset = ['1', '2'.repeat(20), '3', '4'.repeat(300)].map((question) => ({ question, answer: '' }));
    const loggers = [{ start: vi.fn(), generation() {} }];
    const batches = await batchesOf(() => run({ trainDataset, maxContextLength: 6 }, { loggers }));
    expect(warnings[0]).toMatch(
      /2 of the 4 rows of trainDataset are left out, since .* context of 6 tokens. The first is row 2/,
    );
    expect(loggers[0].start.mock.calls[0][0].config.rows).toMatchObject([{ trainDataset: 2, trainDatasetLeftOut: 2 }]);
    expect(Math.max(...batches.flat().map(({ turns: [turn] }) => turn.prompt.length + turn.completion.length))).toBe(6);
    await expect(run({ maxContextLength: 2 })).rejects.toThrow(/no row of trainDataset can be used/);

    const testDataset = ['a', 'b', 'c'.repeat(300)].map((chosen) => ({ prompt: 'p', chosen, rejected: 'a' }));
    expect((await evaluateLlm(createPopulation(DPO, { model })[0], pairGym({ testDataset }))).fitness).toBe(0.5);
    expect(warnings.slice(-2).join()).toMatch(/chosen and rejected are the same.*longer than the context of 256/);
  });

  it.each([
    ['throws', () => JSON.parse('{'), /JSON/],
    ['returns NaN', () => Number.NaN, /finite number, got NaN/],
    ['hangs', () => new Promise(() => {}), /no answer within 0.05 s/],
  ])('reports a reward that %s with its row, and stops only if most do', async (_, fault, message) => {
    const warnings = captureWarnings();
    const onGeneration = vi.fn();
    const failingOn = (pattern) => ({
      rewardTimeout: 0.05,
      batchSize: 1,
      rewardFn: (text, _answer, question) => (pattern.test(question) ? fault() : byLength(text)),
    });
    expect((await run(failingOn(/^(10|80)$/), { onGeneration, evoSteps: 24 })).stopReason).toBe('maxSteps');
    expect(warnings).toEqual([
      expect.stringMatching(/rewardFn failed on row 4 of trainDataset \('10'\)/),
      expect.stringMatching(message),
    ]);
    expect(onGeneration.mock.calls[0][0].members[0].metrics).toMatchObject({ failed: 1 / 24, evalFailed: 1 / 6 });
    const error = await run(failingOn(/[12]$/), { pop: popOf(1) }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(TrainingError);
    expect(error.message).toMatch(/Member 0 .* rewardFn failed for \d+% of the rollouts, first on row \d+/);
    expect(error.stack).toMatch(/at .*(llm\.test\.ts|parseReward|Timeout)/);
  });
});

describe('a run', () => {
  it('follows its schedule, logs accuracy by maxReward, and keeps every column in its CSV', async () => {
    const runDir = scratch();
    const rewardFn = (text, answer) => 'xyz'.indexOf(answer) + byLength(text) / 10;
    const options = {
      runDir,
      logCsv: true,
      saveElite: true,
      numEpochs: 2,
      maxSteps: 1,
      evaluationInterval: 2,
      evoSteps: 4,
      maxReward: 2,
    };
    const { steps } = await run({ rewardFn }, { ...options, mutation: new Mutations({ none: 0 }) });
    const rows = parse(readFileSync(join(runDir, 'metrics.csv')), { columns: true }).filter(
      ({ member }) => member === '1',
    );
    expect(rows.map(({ memberSteps, mutation }) => `${memberSteps} ${mutation}`)).toEqual([
      '2 none',
      '4 none',
      '6 lr',
      '8 none',
    ]);
    expect([steps, Number(rows[0].accuracy), rows[0].flatGroups === '']).toEqual([16, 1 / 3, false]);
    expect(readdirSync(join(runDir, 'elite'))).toEqual([
      'adapter_config.json',
      'adapter_model.safetensors',
      'finch.safetensors',
    ]);
  });

  it('gives each member its own gym with envFn, applies initHp, and stops at the target', async () => {
    captureWarnings();
    const envFn = (member) => letterGym({ rewardFn: () => member });
    const result = await run(
      {},
      { env: undefined, envFn, target: 1, maxSteps: 50, evoSteps: 1, initHp: { CLIP_COEF: 0.3 } },
    );
    expect([result.fitnesses, result.stopReason, result.elite.hp.clipCoef]).toEqual([[[0, 1]], 'target', 0.3]);
  });

  it.each([0, 1])('stops promptly on a signal while a reward hangs, with %d workers', async (workers) => {
    const warnings = captureWarnings();
    const controller = new AbortController();
    const rewardFn = () => new Promise(() => controller.abort());
    expect((await run({ rewardFn }, { workers, signal: controller.signal })).stopReason).toBe('aborted');
    expect(warnings).toEqual([]);
  });

  it('replaces a member that diverges', async () => {
    const warnings = captureWarnings();
    const pop = popOf();
    const { fitnesses } = await run({}, { pop: [pop[0], pop[1].clone({ hp: { lr: 1e30 } })], evoSteps: 2 });
    expect(fitnesses.map((row) => row.map(Number.isFinite))).toEqual([
      [true, false],
      [true, true],
    ]);
    expect(warnings).toEqual([expect.stringMatching(/member 1: .*not finite/)]);
  });

  it.each([
    [
      () => run({}, { mutation: new Mutations({ architecture: 0.2 }) }),
      /GRPO members mutate only hyperparameters, but architecture is 0.2/,
    ],
    [() => run({}, { env: pairGym() }), /env must be a ReasoningGym, got PreferenceGym/],
    [() => run({}, { env: undefined }), /give env or envFn/],
    [() => run({}, { evalLoop: 2 }), /unknown key "evalLoop"/],
    [() => run({}, { checkpointSteps: 2 }), /checkpointSteps needs checkpointPath/],
    [() => run({}, { pop: createPopulation(DPO, { model }) }), /Use finetuneLlmPreference/],
    [() => run({}, { pop: [...popOf(), ...createPopulation(GRPO, { model: other })] }), /member 2 of .* has the model/],
    [() => run({ trainDataset: [] }), /trainDataset.*(empty|no rows)/],
    [() => run({ testDataset: [{ problem: '1', answer: '1' }] }), /testDataset.*question/],
    [() => run({ conversationTemplate: [{ role: 'user', content: '{questoin}' }] }), /Did you mean "question"/],
    [() => run({ conversationTemplate: [{ role: 'user', content: 'hi' }] }), /must name a column/],
    [async () => trainOnPolicy({ pop: popOf(), env: await makeEnv('CartPole-v1') }), /Use finetuneLlmReasoning/],
    [async () => createPopulation(PPO, { model }), /PPO takes env, not model/],
    [async () => createPopulation(GRPO, { model: 'gpt2' }), /model must be a model, from await loadModel/],
    [async () => createPopulation(GRPO, { model, lora: { targetModules: ['qproj'] } }), /Did you mean "q_proj"/],
    [async () => popOf(1, { groupSize: 1 }), /groupSize must be at least 2/],
  ])('refuses bad input before it trains, case %#', async (start, message) => {
    expect(await batchesOf(() => expect(start()).rejects.toThrow(message))).toEqual([]);
  });

  it('lets no member gain by a failed reward', async () => {
    captureWarnings();
    const rewardFn = (_text, _answer, question) => (question < '8' ? -9 : question.endsWith('0') ? Number.NaN : -3);
    expect((await run({ rewardFn }, { maxSteps: 1 })).fitnesses).toEqual([[-5, -5]]);
  });

  it('goes on to new batches when it is given the population of an earlier one', async () => {
    const prompts = (batches) => batches.map((batch) => batch[0].turns[0].prompt);
    const once = await batchesOf(() => run({}, { pop: popOf(1), maxSteps: 2 }));
    const twice = await batchesOf(async () =>
      run({}, { pop: (await run({}, { pop: popOf(1), maxSteps: 1 })).population, maxSteps: 1 }),
    );
    expect(prompts(twice)).toEqual(prompts(once));
  });

  it('refuses to resume on another model or other rows', async () => {
    const checkpointPath = scratch();
    await run({}, { checkpointPath, maxSteps: 1 });
    await expect(run({}, { resume: checkpointPath, evalRows: 2 })).rejects.toThrow(/had other rows/);
    const pop = createPopulation(GRPO, { model: other, size: 2 });
    await expect(run({}, { pop, resume: checkpointPath })).rejects.toThrow(
      /trained on the model .* whose weights differ/,
    );
  });
});

describe('a saved agent', () => {
  const TOKENS = [3, 9, 20, 1, 4];

  it('loads again whole, merges into a plain model, and warm-starts another algorithm', async () => {
    const [elitePath, merged] = [scratch(), scratch()];
    const { elite } = await run({ rewardFn: startsRight }, { pop: [trainedAgent(LLMPPO, model, HP)], elitePath });
    const loaded = await loadAgent(elitePath);
    const logits = await elite.logits(TOKENS);
    expect([loaded.state, await loaded.logits(TOKENS)]).toEqual([elite.state, logits]);
    await loaded.merge(merged);
    await expect(loaded.merge(merged)).rejects.toThrow(/already holds a model/);
    await expect(loaded.merge(merged, { dtype: 'float16' })).rejects.toThrow(/dtype.*bfloat16/);
    expect((await (await loadModel(merged)).logits(TOKENS))[4]).toBeAllClose(logits[4], { absolute: 1e-4 });
    expect(await createPopulation(DPO, { model, from: loaded })[3].logits(TOKENS)).toEqual(logits);
    expect(await model.logits(TOKENS)).not.toEqual(logits);
  });

  it("opens with another tool's adapter in its place, or with nothing but that", async () => {
    const warnings = captureWarnings();
    const [folder, spare] = [scratch(), scratch()];
    const later = trainedAgent(GRPO, model, {}, 2);
    await Promise.all([trainedAgent(GRPO, model).save(folder), later.save(spare)]);
    cpSync(join(spare, 'adapter_model.safetensors'), join(folder, 'adapter_model.safetensors'));
    expect(await (await loadAgent(folder, { model })).logits(TOKENS)).toEqual(await later.logits(TOKENS));
    expect(warnings).toEqual([expect.stringMatching(/has changed since Finch saved it/)]);
    await expect(loadAgent(folder, { model, algorithm: DPO })).rejects.toThrow(
      /made by the algorithm GRPO, not by DPO/,
    );
    rmSync(join(folder, 'finch.safetensors'));
    expect((await loadAgent(folder, { model, algorithm: DPO })).algorithm).toBe(DPO);
  });

  it('opens from format version 1, as does a checkpoint', async () => {
    const fixture = (name) => join(ROOT, 'test/fixtures/formats', name);
    const base = await loadModel(fixture('tiny-model'));
    const agent = await loadAgent(fixture('llm-agent-v1'), { model: base });
    const { logits, hp, updates } = JSON.parse(readFileSync(fixture('llm-v1.json'), 'utf8'));
    expect((await agent.logits(TOKENS))[4]).toBeAllClose(logits, { absolute: 1e-4 });
    expect([agent.hp, agent.state.adapter.updates]).toMatchObject([hp, updates]);
    const { elite } = await run({}, { pop: [agent], resume: fixture('llm-checkpoint-v1.safetensors'), maxSteps: 2 });
    expect(elite.state.adapter).toEqual(agent.state.adapter);
  });
});
