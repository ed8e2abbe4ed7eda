import { copyFileSync, cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { createPopulation, evaluate, loadAgent, Mutations, makeEnv, PPO, recordDataset, trainOnPolicy } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { checkSpec } from '#cli/runs/launch.js';
import { openRun } from '#cli/runs/open.js';
import { score } from '#cli/runs/score.js';
import { captureWarnings, moduleUrl, ROOT, scratch } from '../support/helpers.js';
import { finch, runOf, trained, written } from './support.js';

const SMALL = `algorithm: { name: PPO, learn_step: 128, batch_size: 64, update_epochs: 2 }
environment: { name: CartPole-v1, num_envs: 4 }
network: { hidden: [16] }
training: { pop_size: 2, max_steps: 512, evo_steps: 256, eval_steps: 40, seed: 5, workers: 0 }
tracking: { verbose: false }
`;
const FORMATS = join(ROOT, 'test/fixtures/formats');
const BRIEF = ['training.seed=1', 'training.pop_size=2', 'training.target_score=null', 'tracking.verbose=false'];
const shipped = (name, settings) => runOf(readFileSync(join(ROOT, 'configs', `${name}.yaml`)), settings);

describe('a config', () => {
  it('trains as the same call of the library does', async () => {
    const env = await makeEnv('CartPole-v1', { numEnvs: 4 });
    const hp = { learnStep: 128, batchSize: 64, updateEpochs: 2 };
    const pop = createPopulation(PPO, { env, size: 2, seed: 5, hp, net: { hidden: [16] } });
    const settings = { maxSteps: 512, evoSteps: 256, evalSteps: 40, workers: 0, verbose: false };
    const direct = await trainOnPolicy({ env, pop, mutation: new Mutations(), ...settings });
    const result = await trained(await runOf(SMALL));
    expect(result.fitnesses).toEqual(direct.fitnesses);
    expect(result.population.map((agent) => agent.weights())).toEqual(
      direct.population.map((agent) => agent.weights()),
    );
  });

  it.each(['rainbow', 'td3bc', 'maddpg', 'ippo'])('%s trains by its own function', async (name) => {
    const brief = [
      'training.max_steps=160',
      'training.evo_steps=160',
      'training.eval_steps=10',
      'training.eval_loop=1',
    ];
    const data = name === 'td3bc' ? ['environment.random_steps=200'] : [];
    const { steps, population } = await trained(
      await shipped(name, [...BRIEF, ...brief, ...data, 'network.hidden=16']),
    );
    expect(steps).toBe(320);
    expect(Object.values(population[0].state.networks).every(({ updates }) => updates > 0)).toBe(true);
  });

  it.each(['grpo', 'dpo', 'sft'])(
    "%s counts max_steps in rows over the population, and scores its elite's folder",
    async (name) => {
      captureWarnings();
      const tiny = [
        `network.model=${join(FORMATS, 'tiny-model')}`,
        'algorithm.max_new_tokens=2',
        'environment.batch_size=2',
      ];
      const run = await shipped(name, [
        ...BRIEF,
        ...tiny,
        'training={seed: 1, pop_size: 2, max_steps: 12, eval_rows: 2, workers: 0}',
      ]);
      const folder = scratch();
      expect((await trained(run, folder)).steps).toBe(6);
      const scores = await run.evaluate(join(folder, 'elite'), { episodes: 3 });
      expect(scores.mean).not.toBeNaN();
      expect(scores.returns?.length).toBe(name === 'grpo' ? 3 : undefined);
    },
  );

  it('runs AgentTrainer, and extends its run', async () => {
    captureWarnings();
    const tiny = [
      `model.name=${join(FORMATS, 'tiny-model')}`,
      'data.train_batch_size=1',
      'algorithm.group_size=2',
      'rollout.max_turns=1',
    ];
    const rest = [
      'validation.rows=1',
      'validation.interval=1',
      'workers=0',
      'seed=1',
      'training.target=null',
      'tracking.verbose=false',
    ];
    const folder = scratch();
    await trained(await shipped('agent', [...tiny, ...rest, 'training.max_steps=1']), folder);
    const longer = await shipped('agent', [...tiny, ...rest, 'training.max_steps=2']);
    expect((await trained(longer, folder, true)).fitnesses).toHaveLength(2);
    expect((await longer.evaluate(join(folder, 'elite'), { episodes: 2 })).returns).toHaveLength(2);
  });

  it("names the user's own algorithm, network, environment and hooks", async () => {
    const [algorithm, network, envs, hooks] = ['reinforce', 'network', 'envs', 'hooks'].map(
      (name) => moduleUrl(`${name}.js`).pathname,
    );
    const run = await runOf(`algorithm: { module: ${algorithm}, learn_step: 64 }
environment: { module: ${envs}, options: { length: 4 } }
eval_environment: { module: ${envs}, options: { length: 7 } }
network: { module: ${network}, options: { width: 3 } }
training:
  { seed: 1, pop_size: 1, max_steps: 64, workers: 0, fitness: { module: ${hooks}, export_name: winRate },
    collect_rollouts: { module: ${hooks}, export_name: scaledRewards, options: { factor: 2 } } }
tracking: { verbose: false }`);
    const folder = scratch();
    const { elite, eliteFitness } = await trained(run, folder);
    expect([elite.algorithm.name, elite.state.networks.actor.weights.length]).toEqual(['Reinforce', 13]);
    expect(eliteFitness).toBeLessThanOrEqual(1);
    const { returns } = await run.evaluate(join(folder, 'elite.safetensors'), { episodes: 50, seed: 1 });
    expect(Math.max(...returns)).toBeGreaterThan(4);
  });

  it('is checked with its dataset, and takes no step', async () => {
    const [env, path] = [await makeEnv('CartPole-v1'), join(scratch(), 'play-v0')];
    await recordDataset(createPopulation(PPO, { env, size: 1, seed: 1 })[0], env, { path, episodes: 2, seed: 1 });
    const settings = [`environment.dataset=${path}`, 'training.max_steps=1e9', 'training.target_score=null'];
    await checkSpec(await shipped('cqn', settings));
    await expect(checkSpec(await shipped('td3bc', settings))).rejects.toThrow(/observation/);
  });

  it.each(['', '-llm', '-agent'])('of format version 1 still means the run that it did: config-v1%s', async (kind) => {
    const file = join(FORMATS, `config-v1${kind}.yaml`);
    expect((await openRun(file)).document).toMatchObject(parse(readFileSync(file, 'utf8')));
  });
});

describe('finch', () => {
  it('trains into a run folder, never replaces it unasked, and scores its elite', async () => {
    const cwd = dirname(written({ 'a.yaml': SMALL }));
    const first = await finch(['train', 'a.yaml', '--json'], { cwd });
    const folder = join(cwd, 'runs/a');
    const elitePath = join(folder, 'elite.safetensors');
    expect(JSON.parse(first.stdout)).toMatchObject({ elitePath, steps: 1024, stopReason: 'maxSteps' });
    expect(readdirSync(folder)).toEqual(
      expect.arrayContaining(['checkpoints', 'config.yaml', 'metrics.csv', 'report.html']),
    );

    const before = readFileSync(elitePath);
    const [again, broken, fixed] = await Promise.all([
      finch(['train', 'a.yaml', '--out', 'runs/a'], { cwd }),
      finch(
        [
          'train',
          'a.yaml',
          '--out',
          'runs/a',
          '--overwrite',
          'algorithm.name=DQN',
          'algorithm.update_epochs=null',
          'training.learning_delay=999',
        ],
        { cwd },
      ),
      finch(['resume', 'runs/a', 'algorithm.lr=0.1'], { cwd }),
    ]);
    expect(again).toMatchObject({ status: 2, stdout: '', stderr: expect.stringContaining('already holds a run') });
    expect(broken).toMatchObject({ status: 2, stderr: expect.stringContaining('training.learning_delay') });
    expect(fixed).toMatchObject({ status: 2, stderr: expect.stringContaining('algorithm.lr cannot change') });
    expect(readFileSync(elitePath)).toEqual(before);

    const [agent, env] = [await loadAgent(elitePath), await makeEnv('CartPole-v1')];
    const scored = await finch(['eval', 'runs/a', '--episodes', '5', '--seed', '7', '--json'], { cwd });
    expect(JSON.parse(scored.stdout)).toEqual(await evaluate(agent, env, { episodes: 5, seed: 7, maxSteps: 40 }));
    copyFileSync(elitePath, join(cwd, 'lone.safetensors'));
    expect(await score(join(cwd, 'lone.safetensors'), { seed: 7 })).toEqual(await evaluate(agent, env, { seed: 7 }));
    await expect(score(elitePath, { env: 'Acrobot-v1' })).rejects.toThrow(/spaces|observation/);

    writeFileSync(join(folder, 'notes.txt'), 'mine');
    expect(
      (await finch(['train', 'a.yaml', '--out', 'runs/a', '--overwrite', 'training.seed=6'], { cwd })).status,
    ).toBe(0);
    expect(readFileSync(elitePath)).not.toEqual(before);
    expect(readFileSync(join(folder, 'notes.txt'), 'utf8')).toBe('mine');
  });

  it('keeps the old run when a tracker or a path refuses the one that would replace it', async () => {
    const cwd = dirname(written({ 'a.yaml': SMALL }));
    const train = (...rest) => finch(['train', 'a.yaml', '--out', 'run', 'training.max_steps=64', ...rest], { cwd });
    expect((await train('tracking.tensorboard=events')).status).toBe(0);
    const before = readdirSync(join(cwd, 'run'));
    const refused = await train('tracking.tensorboard=events', '--overwrite');
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('the events of another run') });
    const agent = ['train', 'agent', '--out', 'run', '--overwrite', `model.name=${join(FORMATS, 'tiny-model')}`];
    for (const [setting, problem] of [
      ['tracking.report=a.yaml/report.html', 'report: cannot write'],
      ['tracking.trajectories=run/elite', "tracking.trajectories is the same path as the run's elite"],
    ])
      expect(await finch([...agent, setting], { cwd })).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(problem),
      });
    expect(readdirSync(join(cwd, 'run'))).toEqual(before);
  });

  it("leaves no folder after a refusal, and no user's file is taken for a run's", async () => {
    const cwd = dirname(written({ 'config.yaml': SMALL }));
    const [refused, beside] = await Promise.all([
      finch(['train', 'dqn', 'training.learning_delay=1e9'], { cwd }),
      finch(['train', 'config.yaml', '--out', '.', '--overwrite'], { cwd }),
    ]);
    expect([refused.status, beside.status]).toEqual([2, 2]);
    expect(readdirSync(cwd)).toEqual(['config.yaml']);
    expect(readFileSync(join(cwd, 'config.yaml'), 'utf8')).toBe(SMALL);
  });

  it('saves at Ctrl-C, and resumes from another folder to the bits of an unbroken run', async () => {
    // It prints too, which must not spoil the JSON. Under npx the signal comes twice.
    const env = `import Signs from '${moduleUrl('envs.js')}';
let steps = 0;
export default class extends Signs {
  step(action) {
    if (++steps === Number(process.env.FAIL_AT)) throw new Error('the simulator broke');
    if (steps !== Number(process.env.STOP_AT)) return super.step(action);
    console.log('interrupting');
    for (const delay of [0, 20]) setTimeout(() => process.kill(process.pid, 'SIGINT'), delay);
    return new Promise((resolve) => setTimeout(resolve, 300, super.step(action)));
  }
}`;
    const cwd = dirname(written({ 'a.yaml': SMALL, 'env.mjs': env }));
    const args = (out) => [
      'train',
      'a.yaml',
      'environment=./env.mjs',
      'training.max_steps=1536',
      '--json',
      '--out',
      out,
    ];
    const [whole, stopped, failed] = await Promise.all([
      finch(args('whole'), { cwd }),
      finch(args('stopped'), { cwd, env: { STOP_AT: '2500' } }),
      finch(args('failed'), { cwd, env: { FAIL_AT: '2500' } }),
    ]);
    expect([whole.status, stopped.status, failed.status]).toEqual([0, 130, 1]);
    expect(failed.stderr).toMatch(/the simulator broke\n\s+at .*env\.mjs[\s\S]*finch resume failed/);
    const { stopReason, steps } = JSON.parse(stopped.stdout);
    expect([stopReason, steps > 0 && steps < 3072]).toEqual(['aborted', true]);

    const resumed = await finch(['resume', join(cwd, 'stopped'), 'training.workers=2']);
    expect(resumed.status).toBe(0);
    const read = (run, name) => readFileSync(join(cwd, run, name));
    expect(read('stopped', 'elite.safetensors')).toEqual(read('whole', 'elite.safetensors'));
    const [header, ...rows] = read('whole', 'metrics.csv').toString().trim().split('\n');
    const timeless = (row) => row.split(',').filter((_, at) => header.split(',')[at] !== 'seconds');
    expect(read('stopped', 'metrics.csv').toString().trim().split('\n').slice(1).map(timeless)).toEqual(
      rows.map(timeless),
    );

    // The agent's file alone must not run the module that lies beside it.
    await expect(score(join(cwd, 'whole/elite.safetensors'), {})).rejects.toThrow('names code');
    cpSync(join(cwd, 'whole'), join(cwd, 'busy'), { recursive: true });
    writeFileSync(join(cwd, 'busy/.lock'), `${process.pid} ${hostname()}`);
    expect((await finch(['resume', 'busy'], { cwd })).stderr).toContain(`process ${process.pid} is training`);
    expect(existsSync(join(cwd, 'whole/.lock'))).toBe(false);
  });

  it('doctor shows the kernels, and says what is missing', async () => {
    const { status, stdout } = await finch(['doctor', '--json'], {
      env: { FINCH_PYTHON: 'no-such-python', FINCH_KERNELS: 'wasm' },
    });
    expect(status).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      kernels: { ok: true, detail: expect.stringMatching(/^wasm/) },
      python: { ok: false, detail: expect.stringContaining('no-such-python') },
    });
  });
});
