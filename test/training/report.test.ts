import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  AgentTrainer,
  createPopulation,
  DPO,
  finetuneLlmPreference,
  finetuneLlmReasoning,
  finetuneLlmSft,
  GRPO,
  IPPO,
  makeEnv,
  PPO,
  SFT,
  TournamentSelection,
  trainMultiAgentOnPolicy,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { readRunFolder } from '#src/node/report/from-folder.js';
import { DATA, HintEnv } from '../modules/hint.js';
import { bitsOf, captureWarnings, ROOT, runNode, SMALL, scratch } from '../support/helpers.js';
import { letterGym, pairGym, responseGym, tinyModel } from '../support/llm.js';
import { Counter, dataOf } from '../support/report.js';

const model = await tinyModel({ context: 400 });
const QUIET = { workers: 0, verbose: false };
const reportIn = (runDir) => join(runDir, 'report.html');
const finch = (...args) => runNode([join(ROOT, 'dist/cli/main.js'), 'report', ...args]);

async function train(options = {}, env = undefined) {
  env ??= await makeEnv(Counter, { numEnvs: 2 });
  const pop = createPopulation(PPO, { env, size: 2, seed: 3, ...SMALL, search: false });
  const tournament = new TournamentSelection();
  return trainOnPolicy({ env, pop, tournament, maxSteps: 60, evoSteps: 20, evalLoop: 1, ...QUIET, ...options });
}

/** A fitness that rises with each call, so that every generation has a new elite. */
function rising() {
  let calls = 0;
  return () => calls++;
}

/** Moves only when the test says so. */
function stopClock() {
  let now = performance.now();
  const spy = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => spy.mockRestore());
  return (milliseconds) => {
    now += milliseconds;
  };
}

describe('the report option', () => {
  it.each([
    ['copies of an environment', () => makeEnv('CartPole-v1', { numEnvs: 2, maxEpisodeSteps: 20 })],
    ['a live environment that ignores its seed', () => new Counter()],
  ])('changes no bit of a run on %s, and replays its elite', async (_, envOf) => {
    const report = reportIn(scratch());
    const reported = await train({ report }, await envOf());
    expect(bitsOf(reported)).toEqual(bitsOf(await train({}, await envOf())));
    const { status, generations, takes, line } = dataOf(report);
    expect([status, generations.map(({ fitness }) => fitness)]).toEqual(['maxSteps', reported.fitnesses]);
    expect(takes[0].generation).toBe(1);
    expect(takes.at(-1)).toMatchObject({ id: reported.elite.id, generation: line.length, replay: { whole: true } });
    expect(readdirSync(join(report, '..'))).toEqual(['report.html']);
  });

  it('records an episode from its first frame to its last, and closes its copy of the environment', async () => {
    let open = 0;
    const make = () => {
      open++;
      return Object.assign(new Counter(), { close: () => void open-- });
    };
    const runDir = scratch();
    await train({ runDir, report: true, fitness: rising() }, await makeEnv(make));
    const { takes } = dataOf(reportIn(runDir));
    expect(takes.map(({ generation }) => generation)).toEqual([1, 3]);
    expect(takes[1].replay.frames.map(({ content }) => content)).toEqual([0, 1, 2, 3, 4, 5].map((t) => `time ${t}`));
    expect(open).toBe(1);
  });

  it('replays a team', async () => {
    const env = await makeEnv('simple_speaker_listener', { options: { maxCycles: 4 } });
    const [report, pop] = [reportIn(scratch()), createPopulation(IPPO, { env, size: 1, seed: 1, ...SMALL })];
    await trainMultiAgentOnPolicy({ env, pop, maxSteps: 8, evalLoop: 1, report, ...QUIET });
    const { frames } = dataOf(report).takes[0].replay;
    expect(frames.map(({ kind, step }) => `${kind} ${step}`)).toEqual([0, 1, 2, 3, 4].map((step) => `png ${step}`));
    expect(frames[4].earned).toBeLessThan(frames[1].earned);
  });

  it('is rewritten during a run, but not for every quick generation', async () => {
    const [runDir, pass, seen] = [scratch(), stopClock(), []];
    const shown = () => dataOf(reportIn(runDir));
    async function onGeneration({ generation }) {
      if (generation === 2) pass(2500);
      if (generation === 3) await vi.waitFor(() => expect(shown().generations).not.toHaveLength(0), 20_000);
      seen.push([shown().status, shown().generations.length > 0]);
    }
    await train({ runDir, report: true, onGeneration });
    expect(seen).toEqual([false, false, true].map((isFresh) => ['running', isFresh]));
  });

  it.each([
    ['throws', () => JSON.parse('hunter2'), /cannot show the elite at work: .*hunter2/],
    ['gives no frame', () => ({ width: 2, height: 2, data: new Uint8Array(12) }), /four bytes for each pixel/],
  ])('goes on, with one warning, if render() %s', async (_, render, warning) => {
    const [report, warnings] = [reportIn(scratch()), captureWarnings({ except: /no effect/ })];
    const env = await makeEnv(() => Object.assign(new Counter(), { render }));
    expect((await train({ report, fitness: rising() }, env)).stopReason).toBe('maxSteps');
    expect(warnings).toEqual([expect.stringMatching(warning)]);
    expect(dataOf(report)).toMatchObject({ takes: [], remark: expect.stringContaining('failed') });
    expect(readFileSync(report, 'utf8')).not.toContain('hunter2');
  });

  it('gives up on a recording that hangs, and stops for a signal', async () => {
    const hanging = (then) => makeEnv(() => Object.assign(new Counter(), { render: () => new Promise(then) }));
    const [report, warnings, stop] = [
      reportIn(scratch()),
      captureWarnings({ except: /no effect/ }),
      new AbortController(),
    ];
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    await train({ report }, await hanging(() => vi.advanceTimersByTime(60_000)));
    expect(warnings).toEqual([expect.stringContaining('did not answer within 60 s')]);
    await train({ report, signal: stop.signal }, await hanging(() => stop.abort()));
    expect([dataOf(report).status, vi.getTimerCount()]).toEqual(['aborted', 0]);
  });

  it('never fails a run for a write, and shows a run that failed', async () => {
    const [report, warnings] = [reportIn(scratch()), captureWarnings({ except: /no effect/ })];
    await expect(train({ report, onGeneration: () => JSON.parse('') })).rejects.toThrow('Training failed');
    expect(dataOf(report)).toMatchObject({ status: 'error', generations: [{ memberSteps: 20 }] });
    const block = () => {
      rmSync(report, { recursive: true });
      mkdirSync(report);
    };
    expect((await train({ report, onGeneration: block })).stopReason).toBe('maxSteps');
    expect(warnings).toEqual([expect.stringMatching(/the report is out of date: .*it is a folder/)]);
  });

  it('keeps the whole history and the first take across a resume', async () => {
    const [runDir, fitness] = [scratch(), rising()];
    await train({ runDir, report: true, fitness, maxSteps: 40 });
    await train({ runDir, report: true, fitness, maxSteps: 80, resume: runDir });
    const { generations, takes, line } = dataOf(reportIn(runDir));
    expect(generations.map(({ memberSteps }) => memberSteps)).toEqual([20, 40, 60, 80]);
    expect([takes.map(({ generation }) => generation), line.length]).toEqual([[1, 4], 4]);
  });

  it('refuses what it cannot honour, before training', async () => {
    const runDir = scratch();
    await expect(train({ report: true })).rejects.toThrow('report: true needs runDir');
    await expect(train({ report: 1 })).rejects.toThrow('must be a path, true or false');
    await expect(train({ report: runDir })).rejects.toThrow(/report: cannot write .* it is a folder/);
    await expect(train({ runDir, report: join(runDir, 'config.json') })).rejects.toThrow('report is the same path as');
    expect(readdirSync(runDir)).toEqual([]);
  });
});

describe('samples', () => {
  const popOf = (algorithm, hp) => createPopulation(algorithm, { model, size: 2, seed: 1, hp });
  const SHORT = { groupSize: 2, maxNewTokens: 3 };

  it("are the elite's scored answers, and cost no further call of the reward", async () => {
    const run = async (options) => {
      const rewardFn = vi.fn((completion) => completion.charCodeAt(0) || 0);
      const settings = { pop: popOf(GRPO, SHORT), env: letterGym({ rewardFn }), maxSteps: 2, evoSteps: 1 };
      const result = await finetuneLlmReasoning({ ...settings, ...QUIET, ...options });
      return { result, calls: rewardFn.mock.calls.length };
    };
    const [report, runDir] = [reportIn(scratch()), scratch()];
    const [plain, reported] = [await run({ runDir }), await run({ report })];
    expect([bitsOf(reported.result), reported.calls]).toEqual([bitsOf(plain.result), plain.calls]);
    const { samples } = dataOf(report).takes.at(-1);
    const content = await plain.result.elite.generate('80');
    expect(samples[0]).toEqual({
      prompt: [{ role: 'user', content: '80' }],
      reply: [{ role: 'assistant', content }],
      expected: 'x',
      reward: content.charCodeAt(0) || 0,
    });
    await run({ runDir, resume: runDir, report: true });
    expect(dataOf(reportIn(runDir)).takes.at(-1).samples).toEqual(samples);
  });

  it.each([
    ['SFT', finetuneLlmSft, SFT, responseGym],
    ['DPO', finetuneLlmPreference, DPO, pairGym],
  ])('are generated for %s, which changes no bit', async (_, finetune, algorithm, gymOf) => {
    const run = (options) =>
      finetune({ pop: popOf(algorithm), env: gymOf(), maxSteps: 2, evoSteps: 1, ...QUIET, ...options });
    const report = reportIn(scratch());
    const result = await run({ report });
    expect(bitsOf(result)).toEqual(bitsOf(await run()));
    const [, { expected, reply }] = dataOf(report).takes.at(-1).samples;
    expect(expected).toBe('y');
    expect(reply[0].content.replace(' […]', '')).toBe(await result.elite.generate('81', { maxNewTokens: 48 }));
  });

  it("hold every turn of an AgentTrainer's rollouts", async () => {
    const runDir = scratch();
    const config = {
      ...{ 'model.name': model.name, seed: 1, workers: 0, runDir, algorithm: SHORT },
      ...{ 'population.size': 1, 'training.maxSteps': 1, tracking: { verbose: false, report: true } },
    };
    await new AgentTrainer({ ...DATA, envClass: HintEnv, envArgs: { dense: true }, config }).train();
    const [, { prompt, reply, reward }] = dataOf(reportIn(runDir)).takes[0].samples;
    expect(prompt).toEqual([{ role: 'user', content: 'q8' }]);
    expect(reply).toMatchObject([{ role: 'assistant' }, { role: 'user', content: '1' }, { role: 'assistant' }]);
    expect(reward).toBe((reply[2].content.charCodeAt(0) || 0) / 100);
  });
});

describe('finch report', () => {
  it('makes the same report as the run did', async () => {
    const runDir = scratch();
    // Long enough for the checkpoint to seal a part of its history.
    await train({ runDir, report: true, maxSteps: 340, evoSteps: 10 });
    const original = dataOf(reportIn(runDir));
    rmSync(reportIn(runDir));
    expect(await finch(runDir)).toMatchObject({ status: 0, stdout: `${reportIn(runDir)}\n`, stderr: '' });
    expect(dataOf(reportIn(runDir))).toEqual({ ...original, at: expect.any(Number) });
  });

  it('shows a run that was killed, up to its last write, however rare its checkpoints', async () => {
    const [runDir, killed, pass] = [scratch(), scratch(), stopClock()];
    async function onGeneration({ generation }) {
      if (generation === 2) pass(2500);
      if (generation !== 3) return;
      await vi.waitFor(async () => expect((await readRunFolder(runDir)).history).not.toHaveLength(0), 20_000);
      cpSync(runDir, killed, { recursive: true, filter: (path) => !path.endsWith('.tmp') });
    }
    await train({ runDir, report: true, checkpoint: 1000, maxSteps: 80, onGeneration });
    const { status, history, takes } = await readRunFolder(killed);
    expect([status, history.length >= 2, takes[0].generation]).toEqual(['running', true, 1]);
  });

  it('shows a run that had no report, and none of the run that it replaced', async () => {
    const [runDir, stop] = [scratch(), new AbortController()];
    await train({ runDir, report: true });
    await train({ runDir, overwriteCheckpoints: true, signal: stop.signal, onGeneration: () => stop.abort() });
    expect(await readRunFolder(runDir)).toMatchObject({
      status: 'unfinished',
      history: [{ generation: 1 }],
      takes: [],
    });
  });

  it('finds checkpoints that are elsewhere by its notes, or else by its flag', async () => {
    const [runDir, checkpointPath, warnings] = [scratch(), scratch(), captureWarnings({ except: /no effect/ })];
    await train({ runDir, checkpointPath, report: true });
    expect((await readRunFolder(runDir)).history).toHaveLength(3);
    writeFileSync(join(runDir, 'report-data.safetensors'), 'damaged');
    await expect(readRunFolder(runDir)).rejects.toThrow('give --checkpoints');
    expect(await readRunFolder(runDir, checkpointPath)).toMatchObject({ status: 'maxSteps', takes: [] });
    expect(warnings[0]).toMatch(/Cannot read the report data .* goes without it/);
  });

  it('exits with 2 for a folder that holds no run, or a file that is no page', async () => {
    const folder = scratch();
    const [empty, misnamed] = await Promise.all([finch(folder), finch(folder, '--out', join(folder, 'config.json'))]);
    expect(empty).toMatchObject({ status: 2, stderr: expect.stringContaining('is not a run folder') });
    expect(misnamed).toMatchObject({ status: 2, stderr: expect.stringContaining('--out must name an .html file') });
    expect(existsSync(reportIn(folder))).toBe(false);
  });

  it('reads the data of version 1', async () => {
    const { status, history, takes } = await readRunFolder(join(ROOT, 'test/fixtures/formats/report-v1'));
    expect([status, history.length]).toEqual(['running', 2]);
    expect(takes[0].replay.frames[5]).toMatchObject({ kind: 'text', content: 'time 5', step: 5 });
  });
});
