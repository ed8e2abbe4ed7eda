// The built-in algorithms are written with what users can import, so each one can be copied and changed.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import * as finch from 'finch-rl';
import { expect, it } from 'vitest';
import { importModule } from '#src/core/modules.js';
import { ROOT, runNode, userProject } from '../support/helpers.js';
import { letterGym, tinyModel } from '../support/llm.js';

/** These list or look up the built-in algorithms, and define none. */
const TABLES = ['agent-trainer.ts', 'built-in.ts', 'load-agent.ts'];

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const sources = readdirSync(join(ROOT, 'algorithms'))
  .filter((file) => !TABLES.includes(file))
  .map((file) => [file, read(`algorithms/${file}`)]);

/** What a module imports or re-exports, each as `name from specifier`. An import without braces has the name `*`. */
function importsOf(source) {
  return [...source.matchAll(/(?:\{([^{}]*)\} from |from |import\(?\s*)'(\S+)'/g)].flatMap(([, names = '*', from]) =>
    names
      .split(',')
      .map((name) => name.trim().replace(/^type /, ''))
      .filter(Boolean)
      .map((name) => `${name} from ${from}`),
  );
}

const exported = new Set(importsOf(read('index.ts')).map((entry) => entry.replace('from ./', 'from ../')));
const siblings = new Set(sources.map(([file]) => `./${file.replace(/ts$/, 'js')}`));

/** The imports of an algorithm's file that come neither from another such file nor from the package's exports. */
const privateImportsOf = (source) =>
  importsOf(source).filter((entry) => !exported.has(entry) && !siblings.has(entry.split(' from ')[1]));

it.each(sources)('%s imports only what index.ts exports', (_, source) => {
  expect(privateImportsOf(source)).toEqual([]);
});

it('that check finds private imports in any form', () => {
  const source = `
    import { type Tensor, tf, compile } from '../src/engine/index.js';
    import type { Definition } from '../src/agent/algorithm/definition.js';
    import * as spaces from '../src/env/spaces.js';
    import { PPO } from './ppo.js';
    import { ALGORITHMS } from './built-in.js';
    await import('node:fs');`;
  expect(privateImportsOf(source)).toEqual([
    'compile from ../src/engine/index.js',
    'Definition from ../src/agent/algorithm/definition.js',
    '* from ../src/env/spaces.js',
    'ALGORITHMS from ./built-in.js',
    '* from node:fs',
  ]);
});

const model = await tinyModel();
const POPULATION = { size: 2, seed: 1 };
const RUN = { workers: 0, verbose: false };

async function trainOnEpisodes(train, algorithm, envName, hp) {
  const env = await finch.makeEnv(envName, { numEnvs: 4 });
  const pop = finch.createPopulation(algorithm, { ...POPULATION, env, hp, net: { hidden: [16] } });
  return train({ ...RUN, env, pop, maxSteps: 256, evoSteps: 128, evalLoop: 1, evalSteps: 30 });
}

function finetune(algorithm) {
  const pop = finch.createPopulation(algorithm, { ...POPULATION, model, hp: { groupSize: 4, maxNewTokens: 3 } });
  const env = letterGym({ rewardFn: (completion) => (completion.charCodeAt(0) || 0) % 5 });
  return finch.finetuneLlmReasoning({ ...RUN, env, pop, maxSteps: 2, evoSteps: 1 });
}

const ON_POLICY = { learnStep: 64, batchSize: 32 };
const OFF_POLICY = { learnStep: 8, batchSize: 16 };
const RUNS = [
  [finch.PPO, 'ppo', (PPO) => trainOnEpisodes(finch.trainOnPolicy, PPO, 'CartPole-v1', ON_POLICY)],
  [finch.DQN, 'dqn', (DQN) => trainOnEpisodes(finch.trainOffPolicy, DQN, 'CartPole-v1', OFF_POLICY)],
  [
    finch.MADDPG,
    'maddpg',
    (MADDPG) => trainOnEpisodes(finch.trainMultiAgentOffPolicy, MADDPG, 'simple_speaker_listener', OFF_POLICY),
  ],
  [finch.GRPO, 'grpo', finetune],
] as const;

it("copies outside the package compile strictly, and train to the built-in algorithms' bits", async () => {
  const copies = sources.map(([file, source]) => [file, source.replace(/'\.\.\/src\/.*'/g, "'finch-rl'")]);
  const cwd = userProject({ 'package.json': '{ "type": "module" }', ...Object.fromEntries(copies) });
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const flags = '--strict --skipLibCheck --verbatimModuleSyntax --module nodenext --target es2023 --outDir out';
  const compiled = await runNode([tsc, ...flags.split(' '), ...copies.map(([file]) => file)], { cwd });
  expect(compiled).toMatchObject({ stdout: '', status: 0 });

  for (const [original, file, train] of RUNS) {
    const { name } = original;
    const copy = (await importModule(pathToFileURL(join(cwd, 'out', `${file}.js`)).href))[name];
    expect(copy).not.toBe(original);
    const [copied, builtIn] = [await train(copy), await train(original)].map(({ population }) =>
      population.map((member) => member.state),
    );
    const [{ adapter, networks }] = copied;
    const optimisers = adapter ? [adapter] : Object.values(networks);
    expect(
      optimisers.map(({ m }) => m.some(Boolean)),
      `${name} has learned`,
    ).not.toContain(false);
    expect(copied, name).toEqual(builtIn);
  }
});
