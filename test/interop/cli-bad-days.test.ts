// The command with closed outputs, broken folders, moved projects, edited configs, and code that hangs or exits.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { finch } from '../cli/support.js';
import { ROOT, runNode, scratch, userProject } from '../support/helpers.js';

const game = (reward = 1, more = '') => `
  import { Discrete } from 'finch-rl';
  export default class Game {
    observationSpace = new Discrete(1);
    actionSpace = new Discrete(2);
    reset() { return { observation: 0 }; }
    step() { return { observation: 0, reward: ${reward}, terminated: true, truncated: false }; }
    ${more}
  }`;
const CONFIG = `algorithm: { name: PPO, learn_step: 16, batch_size: 16 }
environment: { name: ./game.mjs, num_envs: 2 }
training: { pop_size: 2, max_steps: 32, evo_steps: 16, seed: 1, workers: 0 }
tracking: { report: false }
`;
const project = (source = game()) => userProject({ 'game.mjs': source, 'run.yaml': CONFIG });
const train = (cwd, ...more) => finch(['train', 'run.yaml', '--out', 'out', ...more], { cwd });
const TRAIN = `'${process.execPath}' '${join(ROOT, 'dist/cli/main.js')}' train run.yaml --out out`;
const shell = (cwd, command) => spawnSync('bash', ['-c', command], { cwd, encoding: 'utf8', timeout: 60_000 });
const generations = (cwd) =>
  new Set(
    readFileSync(join(cwd, 'out/metrics.csv'), 'utf8')
      .trim()
      .split('\n')
      .slice(1)
      .map((row) => row.split(',')[0]),
  ).size;

describe('a closed or full output', () => {
  it.each(['2>&1 | head -1', '>/dev/full 2>&1'])('does not stop training: %s', (redirection) => {
    const cwd = project(`console.log('loaded');${game(1).replace('step() {', "step() { console.log('step');")}`);
    const { stdout } = shell(
      cwd,
      `${TRAIN} training.max_steps=320 training.workers=1 ${redirection}; echo "status \${PIPESTATUS[0]}"`,
    );
    expect(stdout).toMatch(/status 0\n$/);
    expect(generations(cwd)).toBe(20);
  });

  it('does not stop the saving after Ctrl-C, which has ended tee too', () => {
    const cwd = project();
    const script = `set -m; (${TRAIN} training.max_steps=1e9 2>&1; echo $? > status) | tee log & group=$(jobs -p)
      until grep -q 'generation 2' log; do sleep 0.05; done; kill $!; pkill -INT -g $group -f cli/main.js -n; wait`;
    shell(cwd, script);
    expect(readFileSync(join(cwd, 'status'), 'utf8')).toBe('130\n');
    expect(existsSync(join(cwd, 'out/.lock'))).toBe(false);
  });

  it('does not stop the library', () => {
    const cwd = project();
    writeFileSync(
      join(cwd, 'main.mjs'),
      `import * as f from 'finch-rl';
      import Game from './game.mjs';
      const env = await f.makeEnv(Game);
      const pop = f.createPopulation(f.PPO, { env, size: 1, hp: { learnStep: 16 } });
      await f.trainOnPolicy({ env, pop, maxSteps: 320, evoSteps: 16, workers: 0, runDir: 'out', logCsv: true });`,
    );
    expect(shell(cwd, `'${process.execPath}' main.mjs 2>&1 | true; echo \${PIPESTATUS[0]}`).stdout).toBe('0\n');
    expect(generations(cwd)).toBe(20);
  });

  it('is a failure where it loses the result', () => {
    expect(shell(project(), `${TRAIN} --dry-run >/dev/full`)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/could not be written/),
    });
  });
});

describe('a folder that a run left in its first moments', () => {
  it('is reused if it has only a temporary file, or a checkpoint and no config', async () => {
    const cwd = project();
    mkdirSync(join(cwd, 'out/checkpoints'), { recursive: true });
    writeFileSync(join(cwd, 'out/checkpoints/.latest.safetensors.0123456789ab.tmp'), 'half');
    expect((await finch(['resume', 'out'], { cwd })).stderr).toMatch(
      /To start anew there: finch train CONFIG --out out\n/,
    );
    writeFileSync(join(cwd, 'game.mjs'), game('NaN'));
    expect((await train(cwd)).status).toBe(1);
    rmSync(join(cwd, 'out/config.yaml'));
    writeFileSync(join(cwd, 'game.mjs'), game());
    expect((await train(cwd)).status).toBe(0);
    expect(existsSync(join(cwd, 'out/checkpoints/.latest.safetensors.0123456789ab.tmp'))).toBe(false);
  });

  it('is resumed from the start, or replaced, if it has only its config', async () => {
    const cwd = project();
    await train(cwd);
    for (const name of ['a', 'b']) cpSync(join(cwd, 'out/config.yaml'), join(cwd, name, 'config.yaml'));
    expect((await finch(['resume', 'a'], { cwd })).status).toBe(0);
    expect(readFileSync(join(cwd, 'a/elite.safetensors'))).toEqual(readFileSync(join(cwd, 'out/elite.safetensors')));
    expect((await finch(['train', 'run.yaml', '--out', 'b', '--overwrite'], { cwd })).status).toBe(0);
  });
});

it('a copied or renamed project runs its own environment, and an older run keeps its absolute paths', async () => {
  const cwd = project();
  await train(cwd);
  const meanIn = async (folder) => JSON.parse((await finch(['eval', 'out', '--json'], { cwd: folder })).stdout).mean;
  const [copy, renamed] = [join(scratch(), 'copy'), join(scratch(), 'renamed')];
  cpSync(cwd, copy, { recursive: true, verbatimSymlinks: true });
  writeFileSync(join(copy, 'game.mjs'), game(7));
  expect([await meanIn(cwd), await meanIn(copy)]).toEqual([1, 7]);
  renameSync(copy, renamed);
  const { stdout } = await finch(['resume', join(renamed, 'out'), 'training.max_steps=48', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({ eliteFitness: 7, steps: 96 });
  const config = join(renamed, 'out/config.yaml');
  writeFileSync(config, readFileSync(config, 'utf8').replace('../game.mjs', join(cwd, 'game.mjs')));
  expect(await meanIn(renamed)).toBe(1);
});

it("an edit of a run's config is applied or refused", async () => {
  const cwd = project();
  await train(cwd);
  const file = join(cwd, 'out/config.yaml');
  const text = readFileSync(file, 'utf8');
  const resumed = (from, to) => {
    expect(text).toMatch(from);
    writeFileSync(file, text.replace(from, to));
    return finch(['resume', 'out', '--json'], { cwd });
  };
  for (const [from, to, key] of [
    [/lr: 0.001\n/, 'lr: 0.5\n', 'algorithm.lr'],
    [/num_envs: 2/, 'num_envs: 16', 'environment.num_envs'],
    [/ +num_envs: 2\n/, '', 'environment.num_envs, which was removed,'],
  ])
    expect(await resumed(from, to)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(`${key} cannot change`),
    });
  expect(JSON.parse((await resumed(/max_steps: 32/, 'max_steps: 48')).stdout).steps).toBe(96);
});

describe("a user's code", () => {
  it('that sets an interval does not keep the command alive', async () => {
    expect((await train(project(`setInterval(() => {}, 100);${game()}`))).status).toBe(0);
  });

  it.each([
    ['process.exit(0);', /exit\(\) ended the run, and member 0 has not finished/],
    ['return new Promise(() => {});', /member 0 has stalled, on a promise that can never settle/],
  ])('whose step does %s fails with the cause', async (body, cause) => {
    const { status, stderr } = await train(project(game().replace('step() {', `step() { ${body}`)));
    expect([status, stderr]).toEqual([1, expect.stringMatching(cause)]);
  });

  it('whose render never returns costs only the replay', async () => {
    const { status, stderr } = await train(project(game(1, 'render() { for (;;); }')), 'tracking.report=true');
    expect([status, stderr]).toEqual([0, expect.stringMatching(/render\(\) did not return within 3 s/)]);
  });

  it('that hangs on a worker is called a stall, with the member that its group waits for', async () => {
    const hangs = `static count = 0; steps = 0;
      async step() {
        this.place ??= Game.count++;
        if (this.place === 2 && ++this.steps > 1) await new Promise((resolve) => setTimeout(resolve, 1e6));
        return { observation: 0, reward: 0, terminated: true, truncated: false };
      }`;
    const cwd = project(game(1, hangs));
    const settings = [
      'training.workers=1',
      'training.pop_size=3',
      'training.share=true',
      'environment.num_envs=3',
      'training.max_seconds=33',
    ];
    const { stderr } = await runNode([join(ROOT, 'dist/cli/main.js'), 'train', 'run.yaml', ...settings], { cwd });
    expect(stderr.match(/finch: members? .* stalled: no progress for 30 s/g)).toEqual([
      expect.stringMatching(/member \d has/),
    ]);
  });
});
