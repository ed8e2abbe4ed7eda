import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { expect, it } from 'vitest';
import { warn } from '#src/core/warn.js';
import { ConsoleLogger } from '#src/tracking/console.js';
import { CsvLogger } from '#src/tracking/csv.js';
import { captureWarnings, runNode, SMALL, scratch, userProject } from '../support/helpers.js';

const info = {
  config: { size: 1, algo: 'PPO', envName: 'evil\x1b[2J', workers: 2, seed: 1 },
  totalSteps: 4000,
  history: [],
};
const record = (generation, metrics = {}, mutation = 'none') => ({
  ...{ generation, memberSteps: 1000, steps: 1000 * generation, seconds: 1, eliteId: 0, eliteFitness: -12.5 },
  members: [
    {
      id: 0,
      parent: null,
      mutation,
      fitness: -20,
      hp: { lr: 0.001 },
      hidden: { actor: [8, 4] },
      parameters: 9,
      metrics,
    },
  ],
});

function printed(isTTY) {
  let text = '';
  const write = (part) => {
    text += part;
  };
  const logger = new ConsoleLogger(['lr'], { isTTY, columns: 100, write });
  logger.start(info);
  logger.progress(500);
  logger.generation(record(1));
  logger.end({ stopReason: 'maxSteps', eliteFitness: -12.5, steps: 1000 });
  return text;
}

it('draws a bar and a table on a terminal', () => {
  const text = printed(true);
  expect(text).toMatch(/█{3}░{21} {2}12% {2}500 steps, [\d,]+ steps\/s, \d+s left/);
  expect(text).toMatch(/id +parent +fitness +train +mutation +hidden +lr\n +0 +- +-20 +- +none +8×4 +0.001\n/);
});

it('prints plain lines elsewhere, free of control characters', () => {
  const lines = printed(false).trimEnd().split('\n');
  expect(lines).toHaveLength(3);
  expect(lines[1]).toMatch(/^generation 1: fitness -20; elite -12.5; 1,000 steps, [\d,]+ steps\/s, \d+s left$/);
  expect(lines.join('')).not.toMatch(/\p{Cc}/u);
});

it('keeps CSV columns that first appear late, and keeps text from being a formula', async () => {
  const path = join(scratch(), 'metrics.csv');
  const logger = new CsvLogger(path);
  await logger.start(info);
  for (const entry of [record(1), record(2, { trainReturn: -3 }), record(3, {}, '=1+1')])
    await logger.generation(entry);
  const rows = parse(readFileSync(path), { columns: true });
  expect(rows.map((row) => [row.generation, row.fitness, row.trainReturn, row.mutation])).toEqual([
    ['1', '-20', '', 'none'],
    ['2', '-20', '-3', 'none'],
    ['3', '-20', '', "'=1+1"],
  ]);
});

it.each([
  ['-2+3', "'-2+3"],
  [' @SUM(A1)', "' @SUM(A1)"],
  ['a;=1+1', "a;'=1+1"],
  ['\t=1\n=2\x1b[2J', '?=1?=2?[2J'],
  ['lr-up', 'lr-up'],
])('writes %j in CSV as %j, in a cell and in the header', async (text, written) => {
  const path = join(scratch(), 'metrics.csv');
  await new CsvLogger(path).generation(record(1, { [text]: -1e-7 }, text));
  expect(parse(readFileSync(path), { columns: true })).toMatchObject([{ mutation: written, [written]: '-1e-7' }]);
});

it('lets no control character through a warning or an error of the command', async () => {
  const warnings = captureWarnings();
  warn('a\x1b]0;title\x07\x9b2J\rb\u202ec\r\n\tat d');
  expect(warnings).toEqual(['finch: a?]0;title??2J?b?c\n\tat d']);
  const calls = [['sync', 'no\x1b[2Jwhere'], ['no\x1b[2Jwhere']];
  for (const { stderr } of await Promise.all(calls.map((args) => runNode(['dist/cli/main.js', ...args]))))
    expect(stderr).toContain('no?[2Jwhere');
});

it("fills a run folder, and tells the user's loggers", async () => {
  const [runDir, calls] = [scratch(), []];
  const env = await makeEnv('CartPole-v1', { numEnvs: 4 });
  const logger = Object.fromEntries(['start', 'generation', 'end'].map((name) => [name, () => void calls.push(name)]));
  const options = {
    runDir,
    logCsv: true,
    saveElite: true,
    loggers: [logger],
    envName: 'pole',
    mutP: { NO_MUT: 1 },
    verbose: false,
  };
  await trainOnPolicy({
    env,
    pop: createPopulation(PPO, { env, size: 1, ...SMALL }),
    maxSteps: 256,
    evoSteps: 128,
    workers: 0,
    ...options,
  });
  expect(readdirSync(runDir)).toEqual(['checkpoints', 'config.json', 'elite.safetensors', 'metrics.csv']);
  expect(JSON.parse(readFileSync(join(runDir, 'config.json'), 'utf8'))).toMatchObject({
    algo: 'PPO',
    envName: 'pole',
    mutP: { NO_MUT: 1 },
  });
  expect(calls).toEqual(['start', 'generation', 'generation', 'end']);
});

it('writes and prints nothing unless asked', async () => {
  const cwd = userProject({});
  const script = `import * as f from 'finch-rl'; const env = await f.makeEnv('CartPole-v1');
    await f.trainOnPolicy({ env, pop: f.createPopulation(f.PPO, { env, size: 2 }), maxSteps: 100, verbose: false });`;
  expect(await runNode(['--input-type=module', '-e', script], { cwd })).toMatchObject({
    status: 0,
    stdout: '',
    stderr: '',
  });
  expect(readdirSync(cwd)).toEqual(['node_modules']);
});
