import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ALGORITHMS } from '#algorithms/built-in.js';
import { idOf } from '#cli/config/environments.js';
import { UsageError } from '#cli/exit.js';
import { yamlOf } from '#cli/runs/launch.js';
import { openRun } from '#cli/runs/open.js';
import { captureWarnings, ROOT } from '../support/helpers.js';
import { resolved, runOf } from './support.js';

const CLEAN = `algorithm:
  name: DQN
  lr: 0.0001
  double: false
environment:
  name: CartPole-v1
  num_envs: 4
training:
  max_steps: 1000000
  target_score: 250
  seed: 3
network:
  hidden: [32]
  activation: relu
`;

const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const edited = (from, to) => {
  expect(CLEAN).toMatch(from);
  return CLEAN.replace(from, to);
};

describe('a config, as people save it', () => {
  it.each(
    Object.entries({
      'a byte-order mark': () => `\ufeff${CLEAN}`,
      CRLF: () => edited(/\n/g, '\r\n'),
      'UTF-16': () => utf16(edited(/\n/g, '\r\n')),
      'big-endian UTF-16': () => utf16(CLEAN).swap16(),
      'upper case': () => CLEAN.toUpperCase(),
      'camel case': () => edited(/_(\w)/g, (_, letter) => letter.toUpperCase()),
      "Python's numbers": () => edited('1000000', '1_000_000').replace('0.0001', '1e-4').replace('250', '250.'),
      'quoted numbers': () => edited('1000000', '"1_000_000"').replace('0.0001', "'1e-4'"),
      "PyYAML's booleans": () => edited('false', 'no'),
      'empty values': () => edited('  seed', '  eval_steps:\n  eval_loop: None\n  seed').concat('mutation:\n'),
      'no-break spaces': () => edited(/^ {2}/gm, '\u00a0\u00a0').replaceAll(': ', ':\u00a0'),
      'a document marker and comments': () => `---\n# ünïcode\n\n${edited('DQN', 'DQN # the algorithm')}...\n`,
      'a dotted key': () => `${edited('  seed: 3\n', '')}training.seed: 3\n`,
      'a merge key': () => edited('  num_envs: 4', '  <<: { num_envs: 4, name: Acrobot-v1 }'),
      'one width for a list': () => edited('[32]', '32'),
      JSON: () =>
        JSON.stringify(
          {
            $schema: './schema.json',
            algorithm: { name: 'DQN', lr: 1e-4, double: false },
            environment: { name: 'CartPole-v1', numEnvs: 4 },
            training: { maxSteps: 1e6, targetScore: 250, seed: 3 },
            network: { hidden: [32], activation: 'ReLU' },
          },
          null,
          '\t',
        ),
    }),
  )('with %s is the clean one', async (_, variant) => {
    const clean = await resolved(CLEAN);
    expect(clean).toMatchObject({ algorithm: { lr: 1e-4, double: false }, training: { max_steps: 1e6 } });
    expect(await resolved(variant())).toEqual(clean);
  });

  it.each([
    ['lr: 0.0001', 'lr: 0,0001', /line 3: algorithm.lr is '0,0001'. Write a number with a decimal point/],
    ['1000000', '1,000,000', /line 9: training.max_steps is '1,000,000'/],
    ['lr: 0.0001', 'lr: -1', /line 3: algorithm.lr must be at least 0, got -1/],
    ['lr:', 'learning_rat:', /line 3: unknown key 'algorithm.learning_rat'/],
    ['max_steps', 'max_step', /line 9: unknown key 'training.max_step'. Did you mean "max_steps"/],
    ['num_envs', 'pop_size', /line 7: .*Did you mean "training.pop_size"/],
    ['double: false', 'clip_coef: 0.2', /line 4: unknown key 'algorithm.clip_coef'/],
    ['algorithm:', 'algoritm:', /line 2: unknown key 'algoritm.name'. Did you mean "algorithm"/],
    ['DQN', 'DQM', /line 2: algorithm.name is 'DQM', which Finch does not have. Did you mean "DQN"/],
    ['  lr', '\tlr', /line 3: it is indented with a tab/],
    ['double: false', 'lr: 0.1', /line 4: lr is already on line 3/],
    ['seed: 3', 'maxSteps: 3', /line 11: training.maxSteps sets what training.max_steps has set on line 9/],
    ['CartPole-v1', '“CartPole-v1”', /line 6 has a value in curly quotes/],
    ['CartPole-v1', './missing.ts', /line 6: environment.name is ".\/missing.ts", but there is no such file/],
    ['algorithm:', '```yaml\nalgorithm:', /line 1 is a Markdown fence/],
    ['[32]', '[32', /line 1[34]: /],
    ['[32]', '!!python/tuple [32]', /line 13: Unresolved tag/],
    ['network:', '---\nnetwork:', /line 12: a second document starts here/],
    ['seed: 3', '__proto__: { a: 1 }', /line 11: the key __proto__ is not allowed/],
    ['seed: 3', 'cluster: 3', /line 11: training.cluster must be a section/],
    ['algorithm:', 'version: 2\nalgorithm:', /line 1: version is not one that this Finch reads/],
    [/[\s\S]*/, '# nothing', /is empty/],
  ])('with %s as %j is refused, with the line', async (from, to, message) => {
    const error = await resolved(edited(from, to)).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(message);
  });

  const laughs = Array.from({ length: 6 }, (_, i) => `l${i + 1}: &l${i + 1} [${Array(30).fill(`*l${i}`)}]`);
  it.each([
    ['size', `${CLEAN}#${'x'.repeat(131_072)}`, /larger than 128 KB/],
    ['nesting', `a: ${'['.repeat(60_000)}${']'.repeat(60_000)}`, /nested more than 16 deep/],
    ['aliases', ['l0: &l0 x', ...laughs].join('\n'), /more than 20000 keys and values/],
    ['an alias to itself', 'a: &a [*a]', /an alias holds itself/],
    ['a merge of itself', 'a: &a { <<: *a }', /an alias holds itself/],
    ['gzip', gzipSync(CLEAN), /gzipped/],
    ['Latin-1', Buffer.from(`${CLEAN}# caf\xe9`, 'latin1'), /line 15 is not UTF-8/],
  ])('is refused for %s', (_, text, message) => expect(resolved(text)).rejects.toThrow(message));

  it('is refused as bad usage, or accepted, however it is damaged', async () => {
    captureWarnings();
    const piece = fc.constantFrom(
      ':',
      ': ',
      '\n',
      '  ',
      '- ',
      '[',
      '{',
      '}',
      '&a ',
      '*a',
      '<<: ',
      '"',
      '.',
      '~',
      '0',
      '? ',
      '|',
    );
    const edits = fc.array(fc.tuple(fc.nat(CLEAN.length), fc.nat(12), piece), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(edits, async (list) => {
      const text = list.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), CLEAN);
      // Any other name would start Python.
      const error = await resolved(text, ['environment.name=CartPole-v1']).catch((thrown) => thrown);
      if (!(error instanceof Error)) return;
      expect(error).toBeInstanceOf(UsageError);
      expect(error.message).not.toMatch(/Cannot read prop|is not a function|not iterable/);
    });
    await fc.assert(property, { seed: 8, numRuns: 200 });
  });
});

describe('resolving', () => {
  it('lays arguments over the file, the later one winning, and null restores a default', async () => {
    const settings = [
      'algorithm.lr=1e-2',
      'ALGORITHM.LR=3e-4',
      'training.targetScore=null',
      'network={hidden: [8, 8]}',
    ];
    const { algorithm, training, network } = await resolved(CLEAN.replace('relu', 'elu'), settings);
    expect([algorithm.lr, training.target_score]).toEqual([3e-4, undefined]);
    expect(network).toMatchObject({ hidden: [8, 8], activation: 'relu' });
    await expect(resolved(CLEAN, ['training.pop_size=0'])).rejects.toThrow(
      'the command line: training.pop_size must be at least 1',
    );
  });

  it.each([['['.repeat(100_000)], [`{${'a: 1, '.repeat(20_000)}}`]])(
    'refuses an argument too large to parse (%#)',
    (value) =>
      expect(resolved(CLEAN, [`environment.options=${value}`])).rejects.toThrow(
        'longer than 16384 characters, or nested',
      ),
  );

  it('searches the usual hyperparameters that are unset, or else just those with a range', async () => {
    const searched = async (...settings) => (await resolved(CLEAN, settings)).mutation.rl_hp_selection;
    expect(Object.keys(await searched())).toEqual(['batch_size', 'tau']);
    expect(await searched('mutation.rl_hp_selection.gamma={min: 0.9, max: 0.999}')).toEqual({
      gamma: { min: 0.9, max: 0.999 },
    });
    expect(await searched('mutation.rl_hp_selection={}')).toEqual({});
    await expect(searched('mutation.rl_hp_selection.gamma.min=0.9')).rejects.toThrow('needs a min and a max');
  });

  it("finds a file's paths beside it, and leaves the user's own options as they are", async () => {
    const text = 'algorithm: PPO\nenvironment:\n  name: lib/env.mjs\n  options: { a.b_c: none, Length: [1_000, None] }';
    const env = `export { default } from '${new URL('../modules/envs.js', import.meta.url)}';`;
    const { environment } = await resolved(text, [], { 'lib/env.mjs': env });
    expect(environment.module).toMatch(/finch-\w+.lib.env\.mjs$/);
    expect(environment.options).toEqual({ 'a.b_c': 'none', Length: [1000, null] });
    const other = await resolved(text, ['environment=Acrobot-v1', 'environment.options=null'], { 'lib/env.mjs': env });
    expect(other.environment).toEqual({ name: 'Acrobot-v1', num_envs: 8 });
  });

  it('keeps keys and passwords out of what it writes', async () => {
    const secrets = ['tracking.wandb_api_key=0123456789abcdef', 'cluster.url=redis://:hunter2@127.0.0.1'];
    const run = yamlOf(await runOf(CLEAN, [secrets[0], `training.${secrets[1]}`]));
    const agent = yamlOf(await runOf(readFileSync(join(ROOT, 'configs/agent.yaml')), secrets));
    for (const text of [run, agent]) {
      expect(text).toContain('cluster:');
      expect(text).not.toMatch(/0123456789|hunter2/);
    }
  });

  it.each([
    ['cartpole-v1', false, 'CartPole-v1'],
    ['LunarLander-v3', false, 'gymnasium:LunarLander-v3'],
    ['gymnasium:CartPole-v1', false, 'gymnasium:CartPole-v1'],
    ['ALE/Pong-v5', false, 'gymnasium:ale_py:ALE/Pong-v5'],
    ['pettingzoo.mpe.simple_spread_v3', true, 'simple_spread'],
    ['pettingzoo.mpe.simple_tag_v3', true, 'pettingzoo:mpe2.simple_tag_v3'],
    ['pettingzoo.sisl.pursuit_v4', true, 'pettingzoo:pettingzoo.sisl.pursuit_v4'],
  ])('takes %s for the right environment', (name, isTeam, id) => expect(idOf(name, isTeam)).toBe(id));

  it("gives AgentTrainer's refusals their line", async () => {
    const text =
      'agent_trainer:\n  env_class: ToolEnv\n  task: sorting\ndata:\n  shuffle: false\n  train_batch_size: 0\nseed: 1';
    await expect(resolved(text)).rejects.toThrow(/run.yaml, line 6: data.train_batch_size must be at least 1/);
    await expect(resolved(text, ['data.train_batch_size=2', 'run_dir=a'])).rejects.toThrow('run_dir does not apply');
  });
});

describe('the configs that come with Finch', () => {
  const folder = join(ROOT, 'configs');
  const names = readdirSync(folder).filter((name) => name.endsWith('.yaml'));

  it('cover every algorithm, without a warning, and mean the same once they are written out', async () => {
    const warnings = captureWarnings();
    const algorithms = new Set();
    for (const name of names) {
      const run = await openRun(join(folder, name));
      algorithms.add(run.document.algorithm.name);
      expect(await resolved(yamlOf(run)), name).toEqual(run.document);
    }
    expect(algorithms).toEqual(new Set(ALGORITHMS.map(({ name }) => name)));
    expect(warnings).toEqual([]);
  });
});

describe('strategies', () => {
  const file = (rest) => `algorithm: PPO\nenvironment: CartPole-v1\n${rest}`;
  const frequencies = 'training: { pop_size: 9 }\nselection_strategy: { strategy: multi_frequency, n_subpopulations: 3';

  it("chooses them, writes their defaults, and warns of the other ones' keys", async () => {
    const warnings = captureWarnings();
    const config = await resolved(file(`${frequencies}, window: 2 }\nmutation: { strategy: pb2, patience: 3 }`));
    expect(config.selection_strategy).toMatchObject({ evolution_frequency_ratios: [1, 5, 10], n_winners: 1 });
    expect(Object.keys(config.mutation)).toEqual(['strategy', 'rl_hp_selection', 'exploration', 'memory']);
    expect(warnings.join()).toMatch(/no effect here: selection_strategy.window .*mutation.patience/);
  });

  it('resamples and restarts unless the file gives rl_hp_mut', async () => {
    const mutationOf = async (rest) => (await resolved(file(rest))).mutation;
    expect(await mutationOf('')).toMatchObject({ probabilities: { resample_mut: 0.8 }, patience: 2 });
    expect(await mutationOf('mutation: { patience: inf }')).toMatchObject({ patience: Infinity });
    const stepping = await mutationOf('mutation: { probabilities: { rl_hp_mut: 0.2 } }');
    expect(stepping).toMatchObject({ probabilities: { resample_mut: 0 }, patience: Infinity });
  });

  it.each([
    ['n_losers: 2', /n_losers is 2, but the other brackets leave 1/],
    ['evolution_frequency_ratios: [1, 2]', /has 2 ratios, but n_subpopulations is 3/],
    ['n_winners: 2', /Use at least 12 members/],
  ])('refuses %s', (keys, message) => expect(resolved(file(`${frequencies}, ${keys} }`))).rejects.toThrow(message));
});
