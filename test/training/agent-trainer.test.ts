import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import {
  AgentTrainer,
  ChatAgent,
  GRPO,
  loadAgent,
  MultiFrequencySelection,
  MultiTurnWorkflow,
  PB2Mutations,
  SingleTurnWorkflow,
  TextEnv,
  ToolAgent,
  ToolEnv,
} from 'finch-rl';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { passAt } from '#src/llm/gyms/rollouts.js';
import { LlmLearner } from '#src/llm/learner.js';
import { DATA, HintEnv } from '../modules/hint.js';
import { bitsOf, captureWarnings, moduleUrl, runNode, scratch, userProject } from '../support/helpers.js';
import { batchesOf, lossOf, stepsOf, tinyModel, trainedAgent } from '../support/llm.js';
import { TINY_END, TINY_TOKENS, writeTinyModel } from '../support/tiny-model.js';

const model = await tinyModel({ context: 400 });
const BASE = {
  'model.name': model.name,
  seed: 1,
  workers: 0,
  'tracking.verbose': false,
  'population.size': 1,
  'training.maxSteps': 1,
  'data.trainBatchSize': 2,
};
const SHORT = { 'algorithm.groupSize': 4, 'algorithm.maxNewTokens': 2 };
const HINT = { envClass: HintEnv, envArgs: { dense: true } };

const trainerOf = (options = HINT, config = {}) =>
  new AgentTrainer({ ...DATA, ...options, config: { ...BASE, ...SHORT, ...config } });
const idsOf = (...tokens) => tokens.map((token) => TINY_TOKENS.indexOf(token));
const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** Makes the model give these answers in turn, as lists of tokens. */
function script(...answers) {
  const spy = vi.spyOn(LlmLearner.prototype, 'generate').mockImplementation(async ({ prompt }) => {
    const turn = prompt.filter((id) => id === idsOf('<assistant>')[0]).length - 1;
    const completion = [...idsOf(...answers[turn]), TINY_END];
    return { completion, logProbs: completion.map(() => -1), finish: 'end' };
  });
  onTestFinished(() => spy.mockRestore());
  return spy;
}

async function metricsOf(trainer) {
  const onGeneration = vi.fn();
  await trainer.train({ onGeneration });
  return onGeneration.mock.calls[0][0].members[0].metrics;
}

class Endless extends TextEnv {
  step = () => ({ observation: 'go on', reward: 1 });
}

it.each(['GRPO', 'LLMPPO', 'LLMREINFORCE'])("%s learns a task that needs the first turn's feedback", async (name) => {
  captureWarnings();
  const algorithm = { name, lr: 5e-3, temperature: 5, groupSize: 8, maxNewTokens: 1 };
  const config = {
    seed: 1,
    algorithm,
    'model.lora.targetModules': 'all-linear',
    'data.trainBatchSize': 12,
    training: { maxSteps: 300, target: 1 },
  };
  const trainer = trainerOf({ envClass: HintEnv }, config);
  // Without the hint, a policy earns 1/3 on average.
  expect((await trainer.evaluate()).fitness).toBeLessThan(0.51);
  expect((await trainer.train()).eliteFitness).toBe(1);
});

it("trains an agent and an environment from the user's own script on worker threads, in both modes", async () => {
  const folder = userProject({
    'train.mjs': `import { AgentTrainer, MultiTurnWorkflow, TextEnv } from 'finch-rl';
      let steps = 0;
      class Agent {
        async reset() { this.chatCompletions = []; this.trajectory = { name: 'mine', steps: [] }; }
        async updateFromEnv(content) { this.chatCompletions.push({ role: 'user', content }); }
        async updateFromModel(content) { this.chatCompletions.push({ role: 'assistant', content }); return content.length; }
      }
      class Env extends TextEnv {
        async step(length) { steps++; return { observation: 'more', reward: length * this.args.scale }; }
      }
      const parts = { agentClass: Agent, envClass: Env, envArgs: { scale: 2 } };
      const rows = [{ question: 'a' }, { question: 'b' }];
      const config = ['model.name=' + process.argv[2], 'seed=1', 'workers=2', 'rllm.agent.max_steps=2', 'algorithm.max_new_tokens=3', 'trainer.total_epochs=2'];
      for (const mode of [parts, { workflowClass: MultiTurnWorkflow, workflowArgs: parts }]) {
        const { elite } = await new AgentTrainer({ ...mode, config, trainDataset: rows, valDataset: rows }).train();
        console.log(JSON.stringify([steps, ...(await elite.logits([3, 9]))[1]]));
        steps = 0;
      }`,
  });
  const { stdout, stderr } = await runNode(['train.mjs', model.name], { cwd: folder });
  const [agentMode, workflowMode] = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(stderr.match(/on 2 worker threads/g), stderr).toHaveLength(2);
  expect(workflowMode).toEqual(agentMode);
  expect(agentMode[0]).toBe(2 * (2 * 2 * 8 + 2) * 2);
  expect(agentMode.slice(1)).not.toEqual([...(await model.logits([3, 9]))[1]]);
});

describe('the result is the same to the bit', () => {
  const config = { 'population.size': 2, 'training.maxSteps': 4, 'validation.interval': 2, 'validation.samples': 2 };
  const shuffled = { envClass: HintEnv, envArgs: { dense: true, pause: () => setTimeout(Math.random() * 5) } };
  const train = async (options, more) => bitsOf(await trainerOf(options, { ...config, ...more }).train());

  it('whatever the order in which environments answer, the concurrency, the workers, and across a resume', async () => {
    const [whole, resumed] = [scratch(), scratch()];
    const files = (runDir) => ({ runDir, 'tracking.trajectories': join(runDir, 'log.jsonl'), 'checkpoint.steps': 2 });
    const expected = await train(HINT, { 'rollout.concurrency': 1, ...files(whole) });
    expect(await train(shuffled, { workers: 2, ...files(resumed) })).toEqual(expected);
    const byModule = { envClass: { module: moduleUrl('hint.js'), exportName: 'HintEnv', options: { dense: true } } };
    expect(
      await train(byModule, {
        ...files(resumed),
        'checkpoint.resume': join(resumed, 'checkpoints/step-000000002.safetensors'),
      }),
    ).toEqual(expected);
    expect(linesOf(join(resumed, 'log.jsonl'))).toEqual(linesOf(join(whole, 'log.jsonl')));
    expect(linesOf(join(whole, 'log.jsonl'))).toHaveLength(2 * (4 * 2 * 4 + 2 * 6 * 2));
  });

  it("whatever the order of a workflow's parallel calls", async () => {
    class Parallel {
      async run(_task, _uid, { generate }) {
        const outputs = await Promise.all(
          ['a', 'b', 'c'].map((prompt) => setTimeout(Math.random() * 3).then(() => generate(prompt))),
        );
        return {
          trajectories: outputs.map((output) => ({ steps: [{ output, reward: output.text.charCodeAt(0) || 0 }] })),
        };
      }
    }
    expect(await train({ workflowClass: Parallel })).toEqual(await train({ workflowClass: Parallel }));
  });

  it('for the three forms of a config', async () => {
    const nested = {
      model: { name: model.name, lora: { rank: 2 } },
      algorithm: { name: 'LLMPPO', lr: 1e-3, maxNewTokens: 2, groupSize: 2 },
      training: { maxSteps: 2 },
      envArgs: { dense: true },
      tracking: { verbose: false },
      seed: 5,
      workers: 0,
    };
    const dotted = {
      'model.name': model.name,
      'model.lora.rank': 2,
      algorithm: { name: 'llmppo', LR: 1e-3, max_new_tokens: 2 },
      'algorithm.group_size': 2,
    };
    const list = [
      `model.name=${model.name}`,
      'model.lora={rank: 2}',
      'algorithm.adv_estimator=gae',
      'algorithm.lr=1e-3',
      'algorithm.max_new_tokens=2',
      'actor_rollout_ref.rollout.n=2',
    ];
    const trainers = [
      nested,
      { ...dotted, 'training.max_steps': 2, 'env_args.dense': true, 'tracking.verbose': false, seed: 5, workers: 0 },
      [
        ...list,
        'training.maxSteps=2',
        '+rllm.env.env_args.dense=True',
        'tracking.verbose=false',
        'seed=5',
        'workers=0',
      ],
    ].map((form) => new AgentTrainer({ ...DATA, envClass: HintEnv, config: form }));
    const expected = bitsOf(await trainers[0].train());
    expect(expected.members[0]).toMatchObject({ algorithm: 'LLMPPO', lora: { rank: 2 }, hp: { lr: 1e-3 }, steps: 2 });
    for (const trainer of trainers.slice(1))
      expect([trainer.config, bitsOf(await trainer.train())]).toEqual([trainers[0].config, expected]);
  });
});

describe('what is trained on', () => {
  it("is the ids that were sampled, where re-tokenising would differ, and only the model's tokens", async () => {
    captureWarnings();
    script(['a', 'b'], ['t', 'h', 'e']);
    const [[rollout]] = await batchesOf(() => trainerOf(HINT, { 'data.shuffle': false }).train());
    const { examples } = await lossOf(trainedAgent(GRPO, model), [rollout]);
    const [{ tokens, completionPositions: own }, ...others] = examples[0].sequences;
    const spelled = tokens.map((id) => TINY_TOKENS[id]);
    expect(spelled.join(' ')).toBe('<user> q 0 <end> <assistant> a b <end> <user> 0 <end> <assistant> t h e <end>');
    expect([own.map((position) => spelled[position]).join(' '), others]).toEqual(['a b <end> t h e <end>', []]);
    expect(model.tokenizer.encode(spelled.join(''))).toHaveLength(tokens.length - 3);
  });

  it('starts a new segment, and counts it, when an agent rewrites its history', async () => {
    class Forgetful extends ChatAgent {
      get chatCompletions() {
        return this.messages.slice(-1);
      }
    }
    expect((await metricsOf(trainerOf({ ...HINT, agentClass: Forgetful }))).segments).toBe(2);
    expect((await metricsOf(trainerOf({ ...HINT, agentArgs: { systemPrompt: 's', prefill: 'so' } }))).segments).toBe(1);
  });

  it('goes through the model once, however many turns follow', async () => {
    const { result, steps } = await stepsOf(() => trainerOf({ envClass: Endless }).evaluate({ rows: 1 }));
    const { messages } = result.rollouts[0].trajectories[0];
    const length = model.tokenizer.encode(model.tokenizer.chatPrompt(messages)).length;
    expect(messages).toHaveLength(19);
    expect(steps.reduce((total, step) => total + step)).toBeLessThan(length + 20);
  });

  it.each([
    ['trajectory', [[1 + 0.5 * (1 + 0.5 * 5)]]],
    ['turn', [[1 + 0.5 * (1 + 0.5 * 5), 1 + 0.5 * 5, 5]]],
  ])('has discounted rewards by %s, with the final reward on the last step', async (credit, expected) => {
    class Final extends Endless {
      finalReward = async () => 4;
    }
    const targets = vi.spyOn(GRPO.definition, 'targets');
    onTestFinished(() => targets.mockRestore());
    captureWarnings();
    const metrics = await metricsOf(
      trainerOf({ envClass: Final }, { algorithm: { credit, gamma: 0.5 }, 'rollout.maxTurns': 3 }),
    );
    expect([targets.mock.calls[0][0].rollouts[0].steps.map((step) => step.return)]).toEqual(expected);
    expect(metrics.trainReturn).toBe(7);
  });

  it('is grouped by task and trajectory name, so that a solver and a judge both learn', async () => {
    class SolverJudge {
      async run({ question }, _uid, { generate }) {
        const [solution, verdict] = [await generate(`${question}?`), await generate(`${question}!`)];
        const trajectories = [
          { name: 'solver', steps: [{ output: solution, reward: solution.text === 'x' }] },
          { name: 'judge', steps: [{ output: verdict }], reward: 100 + Number(verdict.text === 'y') },
        ];
        return { trajectories, metrics: { agreed: 1 } };
      }
    }
    captureWarnings();
    const config = {
      algorithm: { lr: 3e-3, temperature: 3, groupSize: 64, maxNewTokens: 1 },
      'model.lora.targetModules': 'all-linear',
    };
    const trainer = trainerOf(
      { workflowClass: SolverJudge },
      { ...config, 'training.maxSteps': 50, 'validation.interval': 50 },
    );
    const [batch] = await batchesOf(async () => {
      const { metrics } = await trainer.evaluate({ agent: (await trainer.train()).elite });
      expect(metrics).toMatchObject({ 'val.reward.solver': 1, 'val.reward.judge': 101, 'val.episode.agreed': 1 });
    });
    expect([...new Set(batch.map(({ group }) => group))]).toEqual(['0 solver', '0 judge', '1 solver', '1 judge']);
  });
});

describe('a rollout', () => {
  class Slow extends Endless {
    step = () => setTimeout(150, { observation: 'on' });
  }
  class Talker {
    async run(_task, _uid, { generate }) {
      for (const messages = [{ role: 'user', content: 'hi' }]; ; )
        messages.push({ role: 'assistant', content: (await generate(messages)).text }, messages[0]);
    }
  }
  const full = { 'algorithm.minNewTokens': 2 };

  it.each([
    ['done', HINT, {}, 2],
    [
      'done',
      {
        workflowClass: SingleTurnWorkflow,
        workflowArgs: { envClass: ToolEnv, envArgs: { tools: [], rewardFn: () => 1 } },
      },
      {},
      1,
    ],
    ['maxTurns', { envClass: Endless }, { 'rllm.agent.max_steps': 3 }, 3],
    ['maxTurns', { workflowClass: Talker }, {}, undefined],
    ['maxTokens', { envClass: Endless }, { ...full, 'data.max_response_length': 7 }, 4],
    ['maxContext', { envClass: Endless }, { ...full, 'rollout.maxTurns': 100 }, 36],
    ['timeout', { envClass: Slow }, { 'rollout.timeout': 0.4 }, expect.toSatisfy((turns) => turns < 3)],
  ])('records that it ended by %s, case %#', async (termination, options, config, turns) => {
    const { rollouts, metrics } = await trainerOf(options, config).evaluate({ rows: 1 });
    expect([
      rollouts[0].termination,
      rollouts[0].trajectories[0]?.steps.length,
      metrics[`val.ended.${termination}`],
    ]).toEqual([termination, turns, 1]);
  });

  it('that is over-long can be masked out', async () => {
    class Mixed extends TextEnv {
      step = () => ({ observation: 'on', done: this.task.secret === 0 });
    }
    script(['a'], ['b']);
    captureWarnings();
    const sizeFor = async (mask) =>
      (
        await batchesOf(() =>
          trainerOf(
            { envClass: Mixed },
            { 'rollout.maxTurns': 2, 'data.shuffle': false, 'rllm.agent.overlong_filter': mask },
          ).train(),
        )
      )[0].length;
    expect([await sizeFor(false), await sizeFor(true)]).toEqual([8, 4]);
  });

  /** Counts the environments that are open, and makes those of some rows fail. */
  function faulty(fails, fault) {
    const counts = { made: 0, open: 0 };
    class Faulty extends HintEnv {
      constructor(task) {
        super(task, { dense: true });
        this.number = counts.made++;
        counts.open++;
      }
      step = (text) => (fails(this) ? fault() : super.step(text));
      close = async () => setTimeout(2).then(() => counts.open--);
    }
    return { counts, options: { envClass: Faulty } };
  }

  it.each([
    ['throws', () => JSON.parse('{'), 'error', /JSON/],
    ['never answers', () => new Promise(() => {}), 'timeout', /no answer within 0.2 s/],
    ['gives a NaN reward', () => ({ reward: Number.NaN }), 'error', /finite number, got NaN/],
    ['gives a tuple', () => ['a', 1, true, {}], 'error', /step\(\) must return \{ observation, reward, done \}/],
  ])('whose environment %s costs only itself, is retried, and is closed', async (_, fault, termination, message) => {
    const warnings = captureWarnings({ except: /no effect/ });
    const { counts, options } = faulty(({ task }) => task.question === 'q0' && task.secret === 1, fault);
    const metrics = await metricsOf(
      trainerOf(options, { 'data.shuffle': false, 'rollout.stallTimeout': 0.2, 'rollout.retries': 2 }),
    );
    expect(metrics).toMatchObject({
      failed: 0.5,
      retries: 1,
      [`ended.${termination}`]: 0.5,
      'ended.done': 0.5,
      'val.failed': 0,
    });
    expect(counts).toEqual({ made: 4 + 3 * 4 + 6, open: 0 });
    expect(warnings).toEqual([expect.stringMatching(/failed on row 2 of trainDataset/)]);
    expect(warnings[0]).toMatch(message);
  });

  it('leaves no trace of a fault that a retry overcomes, and stops the run when most fail', async () => {
    captureWarnings();
    const throwing = (fails) => faulty(fails, () => JSON.parse('{'));
    expect(bitsOf(await trainerOf(throwing(({ number }) => number < 3).options).train())).toEqual(
      bitsOf(await trainerOf().train()),
    );
    const { counts, options } = throwing(() => true);
    await expect(trainerOf(options).train()).rejects.toThrow(
      /the rollout failed for 100% of the rollouts, first on row \d+ of .*JSON/,
    );
    expect(counts.open).toBe(0);
  });

  it('is left out and counted if its first prompt is too long', async () => {
    const warnings = captureWarnings();
    const trainDataset = ['q', 'q'.repeat(9)].map((question) => ({ question, secret: 0 }));
    const metrics = await metricsOf(trainerOf({ ...HINT, trainDataset }, { 'data.max_prompt_length': 6 }));
    expect(metrics).toMatchObject({ 'ended.maxContext': 0.5, retries: 0, failed: 0 });
    expect(warnings).toContainEqual(expect.stringMatching(/first prompt has more than 6 tokens/));
  });

  it('may leave calls open, and state its reward on the episode alone', async () => {
    class Hasty {
      async run(_task, _uid, { generate }) {
        const output = await generate('a');
        generate('b');
        return { trajectories: [{ steps: [{ output }] }], reward: output.text.charCodeAt(0) || 0 };
      }
    }
    expect((await metricsOf(trainerOf({ workflowClass: Hasty }))).gradNorm).toBeGreaterThan(0);
  });

  it('that finishes no step in its time has failed, and the log of a failed run shows it', async () => {
    captureWarnings();
    const path = join(scratch(), 'log.jsonl');
    const { options } = faulty(
      ({ task }) => task.question >= 'q8',
      () => new Promise(() => {}),
    );
    const config = {
      'rollout.timeout': 1,
      'rollout.retries': 0,
      'tracking.trajectories': path,
      'data.trainBatchSize': 8,
    };
    await expect(trainerOf(options, config).train()).rejects.toThrow(
      /100% of the rollouts, first on row 1 of valDataset.*finished no step/,
    );
    expect(linesOf(path).at(-1)).toMatchObject({ split: 'validation', termination: 'timeout' });
  });

  it('is closed when the run is stopped', async () => {
    const controller = new AbortController();
    const { counts, options } = faulty(
      () => true,
      () => new Promise(() => controller.abort()),
    );
    expect((await trainerOf(options, { workers: 1 }).train({ signal: controller.signal })).stopReason).toBe('aborted');
    expect(counts).toEqual({ made: 8, open: 0 });
  });

  it('shows a malformed tool call back to the agent, through the chat template', async () => {
    const template =
      "{% if tools %}<system>{{ tools[0]['function']['name'] }}<end>{% endif %}{% for m in messages %}<{{ m['role'] }}>{{ m['content'] }}<end>{% endfor %}<assistant>";
    const folder = writeTinyModel(scratch(), { chatTemplate: template, context: 600 });
    const spy = script([...'{"name":'], [...'{"name":"calculator","arguments":{"expression":"6*7"}}'], [...'42']);
    const options = { agentClass: ToolAgent, envClass: ToolEnv, valDataset: [{ question: '6*7?', answer: '42' }] };
    const { fitness, rollouts } = await trainerOf(options, { 'model.name': folder }).evaluate();
    const results = rollouts[0].trajectories[0].messages
      .filter(({ role }) => role === 'tool')
      .map(({ content }) => content);
    expect([fitness, results]).toEqual([1, [expect.stringMatching(/^Error: the tool call is not valid JSON/), '42']]);
    const lastPrompt = () => model.tokenizer.decode(spy.mock.lastCall[0].prompt, { skipSpecialTokens: false });
    expect(lastPrompt()).toMatch(/^<system>calculator<end><user>6\*7\?.*<tool>42<end><assistant>$/);

    await trainerOf(options, { 'model.name': writeTinyModel(scratch(), { context: 900 }) }).evaluate();
    expect(lastPrompt()).toMatch(/^<system>.*"name":"calculator".*<user><tool.*response>42</s);
  });
});

it('validates with the mean reward and pass@k, and writes trajectories and the elite', async () => {
  expect([
    passAt(1, [true, false, false, false]),
    passAt(2, [true, false, false, false]),
    passAt(3, [true, true, false]),
    passAt(2, [false, false]),
  ]).toEqual([0.25, 0.5, 1, 0]);
  class ByPlace {
    async run(task, uid, { generate }) {
      const loop = { big: 1n };
      loop.self = loop;
      return {
        trajectories: [
          { steps: [{ output: await generate('a'), loop }], reward: uid.endsWith('/0') && task.secret === 0 ? 3 : 0 },
        ],
      };
    }
  }
  captureWarnings();
  const folder = scratch();
  writeFileSync(join(folder, 'rows.csv'), 'question\nq\n');
  const config = {
    'validation.samples': 3,
    'tracking.trajectories': join(folder, 'log.jsonl'),
    elitePath: join(folder, 'elite'),
    'data.train_files': join(folder, 'rows.csv'),
  };
  const trainer = trainerOf({ workflowClass: ByPlace, trainDataset: undefined }, config);
  const metrics = await metricsOf(trainer);
  expect(['val.reward.agent', 'pass@1', 'pass@2', 'pass@3'].map((name) => metrics[name])).toBeAllClose(
    [1 / 3, 1 / 9, 2 / 9, 1 / 3],
    { absolute: 1e-9 },
  );
  const [first] = linesOf(join(folder, 'log.jsonl'));
  expect(first).toMatchObject({
    generation: 1,
    split: 'train',
    task: { question: 'q' },
    termination: 'done',
    trajectories: [{ steps: [{ text: expect.any(String), loop: { big: '1n' } }] }],
  });
  const elite = await loadAgent(join(folder, 'elite'), { model });
  const warm = await trainerOf(HINT, { 'model.adapter': join(folder, 'elite'), 'algorithm.lr': 0, seed: 9 }).train();
  expect(warm.elite.state.adapter.weights).toEqual(elite.state.adapter.weights);
});

describe('a config', () => {
  const configOf = (config) => new AgentTrainer({ ...DATA, envClass: HintEnv, config }).config;

  it("has working defaults, reads each value by its key's type, and takes rLLM's keys", () => {
    const warnings = captureWarnings();
    expect(configOf(undefined)).toMatchObject({
      data: { trainBatchSize: 8 },
      algorithm: { name: 'GRPO', groupSize: 8 },
      rollout: { maxTurns: 10 },
    });
    const config = configOf([
      ...[
        'data.train_batch_size=1_000',
        'runDir=2024',
        'rollout.stop=["</a>", b]',
        'rollout.timeout=inf',
        'training.target=None',
        'population.search.lr={min: 1e-5, max: .1}',
      ],
      ...[
        'rllm.workflow.retry_limit=3',
        'rllm.stepwise_advantage.enable=True',
        'rllm.stepwise_advantage.mode=per_step',
        'rllm.disable_thinking=True',
        'rllm.agent.name=x',
      ],
      ...[
        'rllm.agent.agent_args.system_prompt=Note: a=b # c',
        'rllm.workflow.use_workflow=False',
        'data.max_response_length=900',
      ],
    ]);
    expect(config).toMatchObject({
      data: { trainBatchSize: 1000 },
      runDir: '2024',
      rollout: { stop: ['</a>', 'b'], timeout: Infinity, retries: 2 },
      population: { search: { lr: { min: 1e-5, max: 0.1 } } },
      algorithm: { credit: 'turn', maxNewTokens: 900 },
      model: { templateVariables: { enable_thinking: false } },
      agentArgs: { systemPrompt: 'Note: a=b # c' },
    });
    expect(configOf(config)).toEqual(config);
    expect(warnings).toEqual([expect.stringMatching(/rllm.agent.name has no meaning/)]);
  });

  it.each([
    [['data.train_bach_size=8'], /unknown key "data.train_bach_size". Did you mean "trainBatchSize"/],
    [{ maxTurns: 3 }, /Did you mean "rollout.maxTurns"/],
    [['rllm.agent.max_step=3'], /Did you mean "rllm.agent.max_steps"/],
    [['data.train_batch_size=many'], /data.trainBatchSize must be a .*number, got 'many'/],
    [{ algorithm: { lr: '1e-3' } }, /algorithm.lr must be a finite number/],
    [['algorithm.vf_coef=1'], /for GRPO: in algorithm, unknown key "vfCoef"/],
    [['algorithm.name=DPO'], /algorithm.name is 'DPO'/],
    [['data=3'], /data must be an object/],
    [['workers'], /not of the form key=value/],
    [['rollout.stop=[a'], /cannot read the value of rollout.stop/],
    [['ray_init.num_cpus=4'], /Set workers for threads, or cluster/],
    [['device=tpu'], /device must be one of 'cpu', 'cuda'/],
    [['evolution.mutation.nome=1'], /Did you mean "none"/],
    [['__proto__.x=1'], /not allowed/],
    [['envArgs.constructor.prototype.x=1'], /not allowed/],
    [['envArgs={"__proto__": {"x": 1}}'], /not allowed/],
    [JSON.parse('{"data": {"__proto__": {"x": 1}}}'), /not allowed/],
  ])('%j is refused', (config, message) => {
    expect(() => configOf(config)).toThrow(message);
    expect({}.x).toBeUndefined();
  });

  it("maps verl's schedule and weight decay", () => {
    const of = (...settings) => configOf(settings.map((each) => `actor_rollout_ref.actor.optim.${each}`)).algorithm;
    expect(of('warmup_style=cosine', 'min_lr_ratio=0.1', 'weight_decay=0.01', 'num_cycles=0.5')).toMatchObject({
      lrSchedulerType: 'cosine',
      minLrRatio: 0.1,
      weightDecay: 0.01,
    });
    const warmups = [10, 0, -1].map(
      (steps) => of(`lr_warmup_steps=${steps}`, 'lr_warmup_steps_ratio=0.05').warmupSteps,
    );
    expect(warmups).toEqual([10, 0, 0.05]);
    expect(() => of('lr_warmup_steps_ratio=1')).toThrow(/ratio of 1, which must be below 1/);
    expect(() => of('num_cycles=2')).toThrow(/half a cycle/);
  });

  it("maps verl's keys that Finch has, and lists those without effect in one warning", () => {
    const warnings = captureWarnings();
    const actor = [
      'clip_ratio_high=0.28',
      'ppo_mini_batch_size=4',
      'entropy_coeff=0',
      'fsdp_config.param_offload=True',
    ];
    const config = configOf([
      ...actor.map((setting) => `actor_rollout_ref.actor.${setting}`),
      ...['n=3', 'val_kwargs.top_k=5', 'name=vllm'].map((setting) => `actor_rollout_ref.rollout.${setting}`),
      ...["trainer.logger=['wandb']", 'trainer.project_name=lakes', 'trainer.val_before_train=True'],
    ]);
    expect(config).toMatchObject({
      algorithm: { clipCoef: 0.2, clipHigher: 0.08, batchSize: 12 },
      tracking: { verbose: false, wb: true, wandbProject: 'lakes' },
      validation: { beforeTraining: true, topK: 5 },
    });
    expect(warnings).toEqual([expect.stringMatching(/param_offload, actor_rollout_ref.rollout.name have no meaning/)]);
    expect(configOf(['actor_rollout_ref.actor.ppo_mini_batch_size=1']).algorithm.batchSize).toBe(
      GRPO.defaults.groupSize,
    );
  });

  it('lists all that it refuses, but for what a later setting replaces', () => {
    const wrong = ['trainer.logger=[mlflow]', 'rllm.rejection_sample.enable=True', 'actor_rollout_ref.rollout.n=1'];
    const more = ['a=1', 'b=1', 'seed=x', 'workers=-1', 'trainer.save_freq=5'];
    expect(() => configOf([...wrong, ...more])).toThrow(/has 8 errors:.*mlflow.*set it to false.*rollout.n, for GRPO/s);
    const repairs = ['trainer.logger=console', 'rllm.rejection_sample.enable=False', 'algorithm.group_size=2'];
    expect(configOf([...wrong, ...repairs]).algorithm.groupSize).toBe(2);
  });

  it('validates before training without changing the run, and advises its own keys', async () => {
    const warnings = captureWarnings();
    const runDir = scratch();
    const first = await trainerOf(HINT, { runDir, 'trainer.val_before_train': true }).train();
    const { fitness } = await trainerOf().evaluate();
    expect(warnings).toContain(
      `finch: before training, the mean validation reward is ${Number(fitness.toPrecision(4))}`,
    );
    expect(bitsOf(first)).toEqual(bitsOf(await trainerOf().train()));
    await expect(trainerOf(HINT, { runDir }).train()).rejects.toThrow(
      /Pass it as checkpoint.resume, .* set checkpoint.overwrite/,
    );
    await expect(trainerOf(HINT, { 'tracking.logCsv': true }).train()).rejects.toThrow(
      'AgentTrainer: tracking.logCsv: true needs runDir',
    );
  });

  it('warns of blank cells in its rows', async () => {
    const warnings = captureWarnings();
    const valDataset = [...DATA.valDataset].slice(0, 2).map((row, i) => ({ ...row, question: i ? ' ' : 'a' }));
    await trainerOf({ ...HINT, valDataset }).evaluate();
    expect(warnings.join()).toMatch(/1 of the 2 rows of valDataset have a blank question/);
  });

  it("lays arguments over the constructor's in their spelling, and leaves the data in them as it is", async () => {
    const envClass = vi.fn((task, args) => new HintEnv(task, args));
    const config = { envArgs: { maxSteps: 5, mode: null, extra_key: { a_b: {} } } };
    await trainerOf(
      { envClass: (...args) => envClass(...args), envArgs: { max_steps: 3, mode: 'x' } },
      config,
    ).evaluate({ rows: 1 });
    expect(envClass.mock.lastCall[1]).toEqual({ max_steps: 5, mode: null, extraKey: { a_b: {} } });
  });

  it.each(['agentClass', 'agentArgs', 'envClass', 'envArgs'])('refuses %s beside workflowClass', (name) => {
    const value = name.endsWith('Class') ? HintEnv : {};
    expect(() => trainerOf({ workflowClass: MultiTurnWorkflow, [name]: value })).toThrow(
      new RegExp(`${name} is not used. Put it in workflowArgs`),
    );
  });

  it('refuses a missing module or wrong arguments before the model loads', async () => {
    const missing = { 'model.name': './no-such-model' };
    await expect(trainerOf({ envClass: { module: 'no-such-env.js' } }, missing).train()).rejects.toThrow(
      /no module file/,
    );
    await expect(
      trainerOf({ workflowClass: MultiTurnWorkflow, workflowArgs: { envCls: HintEnv } }, missing).train(),
    ).rejects.toThrow(/Did you mean "envClass"/);
    await expect(trainerOf({ ...HINT, agentArgs: { system: 'x' } }, missing).train()).rejects.toThrow(
      /Did you mean "systemPrompt"/,
    );
    expect(() => trainerOf({ ...HINT, trainDataset: [] })).toThrow(/empty/);
  });
});

describe('evolution', () => {
  const evolving = async (evolution, size) => {
    const seen = [];
    const logger = { start: ({ config }) => seen.push(config), generation: ({ members }) => seen.push(members) };
    const config = { 'population.size': size, 'training.maxSteps': 2, 'validation.interval': 1, 'validation.rows': 2 };
    const result = await trainerOf(HINT, { ...config, ...evolution }).train({ loggers: [logger] });
    return { config: seen[0], mutations: seen[2].map(({ mutation }) => mutation), bits: bitsOf(result) };
  };

  it('takes PB2 and multi-frequency selection, by name or as they are', async () => {
    captureWarnings();
    const named = await evolving(
      {
        'evolution.mutation': { strategy: 'pb2', exploration: 2 },
        'evolution.tournament': { strategy: 'multi_frequency', intervals: [1, 2] },
      },
      6,
    );
    expect(named.config).toMatchObject({ mutation: { exploration: 2 }, tournament: { intervals: [1, 2] } });
    // Only the loser of the sub-population that selects in every generation is replaced.
    expect(named.mutations.filter((name) => name !== 'none')).toHaveLength(1);
    const mutation = new PB2Mutations({ exploration: 2 });
    const given = await evolving(
      { evolution: { mutation, tournament: new MultiFrequencySelection({ intervals: [1, 2] }) } },
      6,
    );
    expect(given).toEqual(named);
  });

  it("takes the user's own strategy", async () => {
    captureWarnings();
    const mutation = {
      calls: 0,
      mutate(population) {
        this.calls++;
        return population.map((member) => member.clone({ mutation: 'mine' }));
      },
    };
    expect((await evolving({ 'evolution.mutation': mutation }, 2)).mutations).toEqual(['mine', 'mine']);
    expect(mutation.calls).toBe(1);
  });

  it.each([
    [{ strategy: 'pb3' }, /evolution.mutation.strategy is 'pb3'. Did you mean "pb2"/],
    [{ strategy: 'pb2', none: 1 }, /PB2Mutations: unknown key "none"/],
    [3, /evolution.mutation must be an object, got 3/],
  ])('refuses the mutation %j', (mutation, message) =>
    expect(() => trainerOf(HINT, { 'evolution.mutation': mutation })).toThrow(message),
  );
});
