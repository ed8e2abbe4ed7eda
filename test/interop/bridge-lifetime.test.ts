import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { createPopulation, makeEnv, PPO, TournamentSelection, trainOnPolicy } from 'finch-rl';
import { describe, expect, it, onTestFinished } from 'vitest';
import { gymnasium } from '#envs/python/index.js';
import { EnvironmentDied } from '#src/env/env.js';
import { bitsOf, captureWarnings, ROOT, runNode, SMALL, scratch } from '../support/helpers.js';
import { FAULTY, FOLDER, isRunning } from './bridge-support.js';

const id = 'bridge_envs:Faulty-v0';
const PATIENCE = { timeout: 30_000 };
const BRIDGE = join(ROOT, 'dist/envs/python/index.js');

async function run(faults, options = {}) {
  const env = await makeEnv(FAULTY, { numEnvs: 4, options: faults });
  onTestFinished(() => env.close());
  const pop = createPopulation(PPO, { env, size: 2, seed: 3, ...SMALL });
  const settings = { maxSteps: 900, evoSteps: 300, workers: 0, verbose: false, tournament: new TournamentSelection() };
  return trainOnPolicy({ env, pop, ...settings, ...options });
}

async function expectGone(pids, count) {
  const noted = readdirSync(pids).filter((name) => name !== 'stuck');
  expect(noted).toHaveLength(count);
  await expect.poll(() => noted.filter(isRunning), { timeout: 5000 }).toEqual([]);
}

/** A program that has reset an environment, and then does `rest`. */
const program = (options, rest) =>
  `const { gymnasium } = await import(${JSON.stringify(BRIDGE)});
   const env = await gymnasium(${JSON.stringify({ id, options })});
   await env.reset({ seed: 1 });
   ${rest}`;
const node = (code, options = {}) => runNode(['--input-type=module', '-e', code], options);
const untilStuck = (pids) => expect.poll(() => existsSync(join(pids, 'stuck')), PATIENCE).toBe(true);

describe('the result is the same to the bit', () => {
  let expected: unknown;

  it('with 0 and 2 workers, each with its own child, and after a resume', async () => {
    const [pids, checkpointPath] = [scratch(), scratch()];
    expected = bitsOf(await run({}));
    expect(bitsOf(await run({ pids }, { workers: 2 }))).toEqual(expected);
    expect([readdirSync(pids).length, readdirSync(pids).filter(isRunning).length]).toEqual([3, 1]);
    await run({}, { checkpointPath, checkpoint: 300, maxSteps: 600 });
    expect(bitsOf(await run({}, { resume: checkpointPath }))).toEqual(expected);
  });

  it.each([0, 1])('when a child dies and its job is run again, with %d workers', async (workers) => {
    const warnings = captureWarnings();
    const once = join(scratch(), 'died');
    expect(bitsOf(await run({ fault: 'die', at: 100, once }, { workers }))).toEqual(expected);
    expect(warnings).toContainEqual(expect.stringMatching(/killed by SIGKILL/));
  });
});

it('copies spread over processes give the same bits, inline and on workers, and end with their environment', async () => {
  const expected = bitsOf(await run({}));
  const env = await makeEnv(FAULTY, { numEnvs: 4, processes: 2 });
  const [a, b, c, d] = (await env.reset()).infos.map(({ pid }) => pid);
  expect([a === b, a === c, b === d]).toEqual([false, true, true]);
  for (const workers of [0, 1]) expect(bitsOf(await run({}, { env, workers }))).toEqual(expected);
  await env.close();
  expect(isRunning(b)).toBe(false);
});

it('processes is refused where it would have no effect', async () => {
  await expect(makeEnv('CartPole-v1', { processes: 1 })).rejects.toThrow('only to a Python environment');
  await expect(makeEnv(FAULTY, { numEnvs: 2, processes: 3 })).rejects.toThrow('at most numEnvs, which is 2, got 3');
});

it('a child that always dies ends the run', async () => {
  captureWarnings();
  await expect(run({ fault: 'die' })).rejects.toThrow(/killed by SIGKILL/);
});

it("a dead child's open and later calls are rejected, and the next environment gets a new one", async () => {
  const [dying, other] = await Promise.all([gymnasium({ id, options: { fault: 'die' } }), gymnasium({ id })]);
  const [{ info }] = await Promise.all([dying.reset(), other.reset()]);
  for (const { reason } of await Promise.allSettled([dying.step(0), other.step(0)])) {
    expect(reason).toBeInstanceOf(EnvironmentDied);
  }
  await expect(other.reset()).rejects.toThrow(EnvironmentDied);
  await Promise.all([dying.close(), other.close()]);
  const next = await gymnasium({ id });
  const { pid } = (await next.reset()).info;
  expect(pid).not.toBe(info.pid);
  await next.close();
  expect(isRunning(pid)).toBe(false);
  await expect(next.step(0)).rejects.toThrow('is closed');
});

it('printing goes to standard error; an idle child lets Node end, and ends too', async () => {
  const pids = scratch();
  const code = program({ fault: 'print', pids }, 'await env.step(0); console.log((await env.step(0)).truncated);');
  // The module is found in the working directory.
  const result = await node(code, { cwd: FOLDER, env: { PYTHONPATH: '' } });
  expect(result).toMatchObject({ status: 0, stdout: 'false\n', stderr: "from Python ''\nfrom C\nfrom a program\n" });
  await expectGone(pids, 1);
});

it('Ctrl-C does not reach the child', async () => {
  const env = await gymnasium({ id, options: { fault: 'slow' } });
  onTestFinished(() => env.close());
  const { pid } = (await env.reset()).info;
  const step = env.step(0);
  // A terminal signals Node's process group. The child leads another, and ignores the signal even there.
  process.kill(-pid, 'SIGINT');
  await step;
  await env.step(0);
});

describe('a child that is stuck in C ends, and so does the process that it started', () => {
  it('when Node is killed', async () => {
    const pids = scratch();
    const onOutput = (child) => untilStuck(pids).then(() => child.kill('SIGKILL'));
    const code = program({ fault: 'hang', pids }, 'console.log(); await env.step(0);');
    expect((await node(code, { onOutput })).signal).toBe('SIGKILL');
    await expectGone(pids, 2);
  });

  it('when its worker is terminated', async () => {
    const pids = scratch();
    const code = `(async () => { ${program({ fault: 'hang', pids }, 'await env.step(0);')} })()`;
    const worker = new Worker(code, { eval: true, execArgv: [] });
    await untilStuck(pids);
    await worker.terminate();
    await expectGone(pids, 2);
  });

  it('when the run is stopped', async () => {
    const pids = scratch();
    const warnings = captureWarnings();
    const stop = new AbortController();
    const result = run({ fault: 'hang', pids }, { signal: stop.signal });
    await untilStuck(pids);
    stop.abort();
    expect((await result).stopReason).toBe('aborted');
    await expectGone(pids, 2);
    expect(warnings).toEqual([]);
  });
});
