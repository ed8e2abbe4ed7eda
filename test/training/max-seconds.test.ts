import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { AgentTrainer, createPopulation, DQN, makeEnv, PPO, trainOffPolicy, trainOnPolicy } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { readRunFolder } from '#src/node/report/from-folder.js';
import { finch, resolved, written } from '../cli/support.js';
import { DATA, HintEnv } from '../modules/hint.js';
import { bitsOf, captureWarnings, SMALL, scratch } from '../support/helpers.js';
import { tinyModel } from '../support/llm.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 4 });
const ENDLESS = { maxSteps: 1e9, maxSeconds: 0.3, verbose: false };

describe('maxSeconds', () => {
  it.each([0, 2])('stops in the middle of a generation, with %i workers', async (workers) => {
    const pop = createPopulation(DQN, { env, size: 2, seed: 1 });
    const result = await trainOffPolicy({ env, pop, ...ENDLESS, evoSteps: 1e9, workers });
    expect(result).toMatchObject({ stopReason: 'maxSeconds', steps: 0, fitnesses: [] });
  });

  it('leaves a checkpoint from which the run goes on to the bits of an unbroken one', async () => {
    const [runDir, ends] = [scratch(), []];
    const pop = createPopulation(PPO, { env, size: 2, seed: 1, ...SMALL });
    const options = { env, pop, maxSteps: 768, evoSteps: 256, evalSteps: 20, workers: 0, verbose: false };
    const onGeneration = () => new Promise((resolve) => setTimeout(resolve, 400));
    const loggers = [{ generation() {}, end: ({ stopReason }) => ends.push(stopReason) }];
    const first = await trainOnPolicy({ ...options, maxSeconds: 0.3, runDir, report: true, onGeneration, loggers });
    expect([first.stopReason, ends, first.steps < 1536]).toEqual(['maxSeconds', ['maxSeconds'], true]);
    expect(await readRunFolder(runDir)).toMatchObject({ status: 'maxSeconds', config: { maxSeconds: 0.3 } });
    const resumed = await trainOnPolicy({ ...options, maxSeconds: 1e7, runDir, resume: runDir });
    expect(bitsOf(resumed)).toEqual(bitsOf(await trainOnPolicy(options)));
  });

  it.each([0, -1, NaN, '5'])('of %s is refused', (maxSeconds) => {
    const pop = createPopulation(PPO, { env, size: 1 });
    return expect(trainOnPolicy({ env, pop, maxSeconds })).rejects.toThrow(/^trainOnPolicy: maxSeconds must be/);
  });

  it("is a key of AgentTrainer's config", async () => {
    captureWarnings();
    const model = { name: (await tinyModel()).name };
    const training = { maxSteps: 1e6, max_seconds: 0.3 };
    const config = { model, training, workers: 0, tracking: { verbose: false }, algorithm: { maxNewTokens: 2 } };
    expect((await new AgentTrainer({ ...DATA, envClass: HintEnv, config }).train()).stopReason).toBe('maxSeconds');
  });

  it("is a key of a config file, in AgileRL's spelling too, and may change when the run is resumed", async () => {
    const text =
      'algorithm: PPO\nenvironment: CartPole-v1\ntraining: { max_steps: 1e9, max_wall_seconds: 0.3, workers: 0 }';
    expect((await resolved(text)).training.max_seconds).toBe(0.3);
    const cwd = dirname(written({ 'a.yaml': text }));
    const first = await finch(['train', 'a.yaml', '--json'], { cwd });
    expect(first).toMatchObject({ status: 0, stderr: expect.stringMatching(/Used all its time[\s\S]*finch resume/) });
    const second = await finch(['resume', 'runs/a', 'training.max_seconds=0.1', '--json'], { cwd });
    expect([first, second].map(({ stdout }) => JSON.parse(stdout).stopReason)).toEqual(['maxSeconds', 'maxSeconds']);
    expect(readFileSync(join(cwd, 'runs/a/config.yaml'), 'utf8')).toContain('max_seconds: 0.1');
  });
});
