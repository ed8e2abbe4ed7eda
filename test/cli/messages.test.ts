import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { argumentEntries } from '#cli/config/read.js';
import { UsageError } from '#cli/exit.js';
import { checkSpec } from '#cli/runs/launch.js';
import { withRun } from '#cli/runs/open.js';
import { warn } from '#src/core/warn.js';
import { captureWarnings } from '../support/helpers.js';
import { resolved, written } from './support.js';

const grpo = (algorithm = '', environment = 'name: arithmetic', name = 'GRPO') =>
  `algorithm: { name: ${name}, ${algorithm} }\nenvironment: { ${environment} }\nnetwork: { model: some/model }`;
const AGENT = 'agent_trainer: { env_class: ToolEnv, task: sorting }\n';
const errorOf = (promise) => promise.catch((error) => error);

describe('an argument', () => {
  it.each([
    [grpo('group_size: 1'), 'algorithm.group_size=4', { algorithm: { group_size: 4 } }],
    ['INIT_HP: { ALGO: GRPO, GROUP_SIZE: 1 }', 'algorithm.group_size=4', { algorithm: { group_size: 4 } }],
    [grpo('batch_size: 0'), 'environment.batch_size=2', { environment: { batch_size: 2 } }],
    [grpo('clip_coef: [2, 1]'), 'algorithm.clip_coef=0.1', { algorithm: { clip_coef: 0.1, clip_higher: 0 } }],
    [grpo('', 'name: sorting, typo: 1'), 'environment.typo=null', { environment: { name: 'sorting' } }],
    [grpo('', 'name: sorting', 'GRPPO'), 'algorithm=GRPO', { algorithm: { name: 'GRPO' } }],
    ['algorithm: PPO\nenvironment: ./gone.ts', 'environment=Acrobot-v1', { environment: { name: 'Acrobot-v1' } }],
    [`${AGENT}algorithm: { group_size: 1 }`, 'algorithm.group_size=4', { algorithm: { group_size: 4 } }],
    [`${AGENT}ray_init: { num_cpus: 2 }`, 'ray_init=null', {}],
    [`${AGENT}run_dir: out`, 'run_dir=null', {}],
  ])('rescues %j, as %s', async (text, setting, expected) => {
    captureWarnings();
    await expect(resolved(text)).rejects.toThrow(UsageError);
    expect(await resolved(text, [setting])).toMatchObject(expected);
  });

  it('that unsets nothing must still have a known key', () =>
    expect(resolved(grpo(), ['environment.typo=null'])).rejects.toThrow("unknown key 'environment.typo'"));
});

describe("a config's errors", () => {
  it('come all at once, in the order of their lines', async () => {
    const text = 'algorithm:\n  name: PPO\n  lr: -1\n  gama: 1\nenvironment:\n  name: CartPole-v1\n  wrappers: [a]';
    const error = await errorOf(resolved(text, ['training.pop_size=0']));
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message.split('\n')).toEqual([
      'the config has 4 errors:',
      expect.stringMatching(/line 3: algorithm.lr must be/),
      expect.stringMatching(/line 4: unknown key 'algorithm.gama'/),
      expect.stringMatching(/line 7: environment.wrappers is not supported/),
      expect.stringMatching(/the command line: training.pop_size must be/),
    ]);
  });

  it("come all at once from AgentTrainer's file, in snake case", async () => {
    const text = `${AGENT}rollout: { max_turn: 2 }\nalgorithm: { group_size: 1 }\nrun_dir: a`;
    const { message } = await errorOf(resolved(text, ['agent_trainer.tsk=a']));
    expect(message).toMatch(/^the config has 4 errors/);
    expect(message).toMatch(/line 2: unknown key "rollout.max_turn". Did you mean "max_turns"/);
    expect(message).toMatch(/line 3, for GRPO: algorithm.group_size must be at least 2/);
  });
});

describe("AgileRL's keys for language models", () => {
  it("read a pair as the ratio's bounds", async () => {
    expect((await resolved(grpo('clip_coef: [0.8, 2.0]'))).algorithm).toMatchObject({
      clip_coef: 0.2,
      clip_higher: 0.8,
    });
    expect((await resolved(grpo('clip_coef: [0.9, 1.1]', undefined, 'LLMPPO'))).algorithm.clip_coef).toBe(0.1);
    await expect(resolved(grpo('clip_coef: [0.8, 2]', undefined, 'LLMPPO'))).rejects.toThrow('must be as far from 1');
    await expect(resolved(grpo('clip_coef: [0.2, 0.28]'))).rejects.toThrow('on either side of 1');
  });

  it.each([
    grpo('', 'env_type: multiturn, env_name: "game:Sudoku-v0-hard", max_turns: 50'),
    'INIT_HP: { ALGO: GRPO, ENV_NAME: "game:Sudoku-v0-hard", MAX_TURNS: 5 }',
  ])('say what to use for several turns, in %j', async (text) => {
    await expect(resolved(text)).rejects.toThrow(/^\S+ line \d: .*agent_trainer.env_class.*rollout.max_turns/);
    const warnings = captureWarnings();
    expect((await resolved(text, ['environment.name=sorting'])).environment.name).toBe('sorting');
    expect(warnings.join()).toMatch(/max_turns has no effect: each row gets one answer/i);
  });
});

describe("the library's messages name a file's keys", () => {
  const using = (text, use, settings = []) => withRun(written({ 'run.yaml': text }), argumentEntries(settings), use);
  const DQN = 'algorithm: DQN\nenvironment: CartPole-v1\n';

  it.each([
    [['training.learning_delay=99', 'training.max_steps=9'], /^training.learning_delay, 99, .* training.max_steps, 9/],
    [['training.eps_start=0.1', 'training.eps_end=0.5'], /yaml: training.eps_end, 0.5, is above training.eps_start/],
    [['environment.swap_channels=true'], /yaml: environment.swap_channels applies only/],
  ])('in the error for %j', (settings, message) => expect(using(DQN, checkSpec, settings)).rejects.toThrow(message));

  it('in warnings, but not in paths, quotes or the errors of your own code', async () => {
    const warnings = captureWarnings();
    const kept = `${join('a', 'maxSteps')} and "maxSteps" and the run to resume; close() failed: maxSteps`;
    const failing = using(DQN, async () => {
      warn(`maxSteps is too small for its batchSize; set maxEpisodeSteps in makeEnv. ${kept}`);
      throw new Error('maxSteps must be even');
    });
    await expect(failing).rejects.toThrow(/^maxSteps must be even/);
    warn('maxSteps');
    expect(warnings).toEqual([
      `finch: training.max_steps is too small for its algorithm.batch_size; set environment.max_episode_steps. ${kept}`,
      'finch: maxSteps',
    ]);
  });
});
