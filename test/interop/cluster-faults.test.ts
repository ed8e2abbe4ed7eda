import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { loadExport, resolveRef } from '#src/core/modules.js';
import { bitsOf, captureWarnings, runNode, scratch } from '../support/helpers.js';
import { LEAK, project, startRedis, startWorker, stop, until } from './cluster-support.js';

const root = project();
const RUNS = await loadExport(resolveRef('test', { module: join(root, 'cluster.js'), exportName: 'RUNS' }));
const KINDS = Object.keys(RUNS);
const gateOf = (kind) => join(root, `${kind}.gate`);
const run = (kind, options) => RUNS[kind](root, gateOf(kind), options);
const redis = await startRedis();
const cluster = { url: redis.url, root };
const expected = [];
let workers = [];

beforeAll(async () => {
  workers = await Promise.all([0, 1].map(() => startWorker(redis.url, root)));
  for (const kind of KINDS) expected.push(bitsOf(await run(kind, { workers: 2 })));
});

/** Waits until a job of each kind stands at its gate. Gives the ids of their processes. */
async function held(kinds = KINDS) {
  const files = kinds.map((kind) => `${gateOf(kind)}.held`);
  await until(() => files.every(existsSync));
  const ids = files.map((file) => Number(readFileSync(file, 'utf8')));
  for (const file of files) rmSync(file);
  return ids;
}

/** Has one job of the third generation stop at the gate. */
const holding = (kind) => ({
  onGeneration: ({ generation }) => generation === 2 && writeFileSync(gateOf(kind), ''),
});

/** Runs the kinds at once on the one Redis, and does `harm` while each is in the middle of a job. */
async function expectSameAfter(harm, kinds = KINDS) {
  const running = Promise.all(kinds.map((kind) => run(kind, { cluster, ...holding(kind) })));
  const [results] = await Promise.all([running, held(kinds).then(harm)]);
  expect(results.map(bitsOf)).toEqual(kinds.map((kind) => expected[KINDS.indexOf(kind)]));
}

/** Stops the workers that have these ids, and starts others. Gives their exit statuses. */
async function replace(ids, signal) {
  const leaving = workers.filter(({ pid }) => ids.includes(pid));
  const statuses = await Promise.all(leaving.map((worker) => stop(worker, signal)));
  const fresh = await Promise.all(leaving.map(() => startWorker(redis.url, root)));
  workers = [...workers.filter((worker) => !leaving.includes(worker)), ...fresh];
  return statuses;
}

describe('on-policy, off-policy and language-model runs that share a Redis give the bits of threads', () => {
  it('on two workers, and leave nothing behind', async () => {
    const results = await Promise.all(KINDS.map((kind) => run(kind, { cluster })));
    expect(results.map(bitsOf)).toEqual(expected);
    expect(await redis.call('keys', 'finch:run:*')).toEqual([]);
    const count = (text, word) => text.split(word).length - 1;
    for (const worker of workers) {
      expect(worker.output).toMatch(/joined the run/);
      await until(() => count(worker.output, 'left the run') === count(worker.output, 'joined the run'));
    }
  });

  it('when workers are killed in the middle of jobs', async () => {
    const warnings = captureWarnings();
    await expectSameAfter((ids) => replace(ids, 'SIGKILL'));
    expect(warnings.filter((line) => /a worker died/.test(line)).length).toBeGreaterThanOrEqual(KINDS.length);
  });

  it('when workers are interrupted, and hand their jobs back', async () => {
    const warnings = captureWarnings();
    const interrupt = async (ids) => expect(new Set(await replace(ids, 'SIGINT'))).toEqual(new Set([130]));
    await expectSameAfter(interrupt, ['onPolicy']);
    expect(warnings.join()).not.toMatch(/died/);
  });

  it.each([
    ['empty', KINDS, () => undefined],
    ['from a snapshot', ['offPolicy'], () => redis.call('save')],
  ])('when Redis restarts %s', async (_, kinds, before) => {
    const warnings = captureWarnings();
    const restart = async () => {
      await before();
      await redis.stop();
      await redis.start();
    };
    await expectSameAfter(restart, kinds);
    expect(warnings.filter((line) => /has restarted/.test(line))).toHaveLength(kinds.length);
    expect([warnings, workers.map(({ output }) => output)].join()).not.toMatch(LEAK);
  });

  it('when connections are cut, and when stored chunks vanish', async () => {
    const warnings = captureWarnings();
    const onGeneration = async ({ generation }) => {
      if (generation === 1) await redis.call('client', 'kill', 'type', 'normal');
      if (generation !== 3) return;
      await redis.call('del', ...(await redis.call('keys', 'finch:run:*:chunks')));
      // Workers that had all the chunks in their caches would miss none.
      await replace(
        workers.map(({ pid }) => pid),
        'SIGTERM',
      );
    };
    expect(bitsOf(await run('offPolicy', { cluster, onGeneration }))).toEqual(expected[1]);
    expect(warnings.filter((line) => /lost the run's data/.test(line))).toHaveLength(1);
  });

  it('when the coordinator is killed and resumed', async () => {
    const folder = scratch();
    const script = `
      import { writeFileSync } from 'node:fs';
      import { RUNS } from './cluster.js';
      console.log('started');
      await Promise.all(Object.entries(RUNS).map(([kind, run]) => {
        const gate = ${JSON.stringify(root)} + '/' + kind + '.gate';
        const onGeneration = ({ generation }) => generation === 2 && writeFileSync(gate, '');
        const runDir = ${JSON.stringify(folder)} + '/' + kind;
        return run('.', gate, { cluster: { url: process.env.URL }, runDir, logCsv: true, verbose: true, onGeneration });
      }));`;
    const coordinators = [];
    const ended = runNode(['--input-type=module', '-e', script], {
      cwd: root,
      env: { URL: redis.url },
      onOutput: (child) => coordinators.push(child),
    });
    await held();
    coordinators[0].kill('SIGKILL');
    const { signal, stderr } = await ended;
    expect(signal).toBe('SIGKILL');

    const left = await redis.call('keys', 'finch:run:*');
    expect(left.length).toBeGreaterThanOrEqual(2 * KINDS.length);
    for (const key of left) expect(await redis.call('ttl', key)).not.toBe(-1);
    const results = await Promise.all(KINDS.map((kind) => run(kind, { cluster, resume: join(folder, kind) })));
    expect(results.map(bitsOf)).toEqual(expected);
    const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    expect(files.length).toBeGreaterThanOrEqual(3 * KINDS.length);
    expect([stderr, files.map(({ parentPath, name }) => readFileSync(join(parentPath, name)))].join()).not.toMatch(
      LEAK,
    );
    // As their expiry would, so that the workers let the held jobs go.
    await redis.call('del', ...left);
  });
});

it('a signal stops a run whose job hangs', async () => {
  const stopping = new AbortController();
  const running = run('onPolicy', { cluster, signal: stopping.signal, ...holding('onPolicy') });
  await held(['onPolicy']);
  stopping.abort();
  expect(await running).toMatchObject({ stopReason: 'aborted', fitnesses: expected[0].fitnesses.slice(0, 2) });
  await until(async () => (await redis.call('keys', 'finch:run:*:lease')).length === 0);
});

it('a run that loses Redis for good fails with its result so far', async () => {
  const warnings = captureWarnings({ except: /no effect/ });
  const onGeneration = ({ generation }) => generation === 2 && redis.stop();
  const error = await run('onPolicy', { cluster: { ...cluster, patience: 3 }, onGeneration }).catch((error) => error);
  expect(error.message).toMatch(/for 3 s \(cluster.patience\), Redis at redis:\/\/127.0.0.1:\d+ does not answer/);
  expect(error.result.fitnesses).toEqual(expected[0].fitnesses.slice(0, 2));
  expect(warnings).toEqual([expect.stringMatching(/does not answer. The run waits/)]);
  expect(inspect([error, warnings], { depth: 9 })).not.toMatch(LEAK);
  for (const worker of workers) expect(await stop(worker, 'SIGTERM')).toBe(0);
});
