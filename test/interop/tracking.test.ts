import { execFile, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { expect, it, onTestFinished } from 'vitest';
import { Address } from '#src/cluster/address.js';
import { connect } from '#src/cluster/connection.js';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { scratch } from '../support/helpers.js';
import { KEY, LEAK, parseRow, wandbServer } from '../support/wandb.js';
import { startRedis, startWorker, tempFolder } from './cluster-support.js';

const script = (name) => fileURLToPath(new URL(`python/${name}`, import.meta.url));
const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
const pop = createPopulation(PPO, { env, size: 2, seed: 1, net: { hidden: [4] } });
const train = (generations, options) =>
  trainOnPolicy({ env, pop, maxSteps: 32 * generations, evoSteps: 32, verbose: false, ...options });

/** Each field of a GraphQL query by its path, and each argument and variable with its type. */
function partsOf(query) {
  const pairs = [...query.matchAll(/(\$?\w+):\s*([$\w![\]]+)/g)].map(([, name, value]) => `${name}:${value}`);
  const [path, fields] = [[], []];
  let last = '';
  for (const [word] of query.replace(/\([^)]*\)/g, '').matchAll(/\w+|[{}]/g)) {
    if (word === '{') path.push(last);
    else if (word === '}') path.pop();
    else fields.push([...path, word].join('.'));
    last = word;
  }
  return [...pairs, ...fields];
}

it('W&B gets the same from Finch as from the official client, which can also continue its run', async () => {
  const [server, runDir, home] = [await wandbServer(), scratch(), scratch()];
  const labels = { group: 'g', tags: ['t'], notes: 'n' };
  const options = { runDir, workers: 0, wb: true, wandbProject: 'p', wandbRunName: 'name' };
  const wandbOptions = { ...labels, id: 'ours', jobType: 'j' };
  await train(2, { ...options, wandbOptions });
  const { stopReason, eliteFitness, steps } = await train(3, { ...options, wandbOptions, resume: runDir });
  const [ours, ourRequests] = [structuredClone(server.runs.get('ours')), server.requests.splice(0)];

  const { _wandb, ...settings } = parseRow(ours.config);
  const config = Object.fromEntries(Object.entries(settings).map(([name, { value }]) => [name, value]));
  const init = { ...labels, id: 'theirs', job_type: 'j', project: 'p', name: 'name', config, resume: 'allow' };
  const summary = { stopReason, eliteFitness, steps };
  const sessions = [
    { init, lines: ours.lines.slice(0, 2), summary },
    { init, lines: ours.lines.slice(2), summary },
    { init: { id: 'ours', project: 'p', resume: 'must' }, lines: ['{"_step":999,"a":NaN,"b":-Infinity}'], summary },
  ];
  await promisify(execFile)(pythonEnv('test'), [script('wandb_reference.py'), JSON.stringify(sessions)], {
    cwd: home,
    env: { HOME: home, WANDB_BASE_URL: server.url, WANDB_API_KEY: KEY, WANDB_ERROR_REPORTING: 'false' },
    timeout: 300_000,
  });

  // What the server holds in the end. Times differ in value, and each client describes itself under `_wandb`.
  const timeless = (line) => {
    const { _runtime, _timestamp, _wandb, ...values } = parseRow(line);
    return { ...values, types: [_runtime, _timestamp, _wandb].map((value) => typeof value) };
  };
  const held = ({ id, name, program, config, lines, summary, ...rest }) => ({
    ...rest,
    documents: [config, ...lines, summary].map(timeless),
  });
  expect(held(ours)).toEqual(held(server.runs.get('theirs')));
  expect(server.runs.get('ours').lines).toEqual([...ours.lines, expect.stringMatching(/"a":NaN,"b":-Infinity/)]);

  // How it was asked: each request of ours is one of theirs, with nothing added.
  const pathOf = ({ url }) => url.replace(/ours|theirs/, 'id');
  for (const request of ourRequests) {
    const { operationName, query, variables, ...update } = request.body;
    const alike = server.requests.filter(
      (other) => pathOf(other) === pathOf(request) && other.body.operationName === operationName,
    );
    for (const header of ['authorization', 'content-type'])
      expect(request.headers[header]).toBe(alike[0].headers[header]);
    if (query) {
      expect(partsOf(alike[0].body.query)).toEqual(expect.arrayContaining(partsOf(query)));
      expect(Object.keys(alike[0].body.variables)).toEqual(expect.arrayContaining(Object.keys(variables)));
    } else {
      const keysOf = (body) => Object.keys({ ...body, ...body.files });
      expect(alike.flatMap(({ body }) => keysOf(body))).toEqual(expect.arrayContaining(keysOf(update)));
    }
  }
  expect(new Set(ourRequests.map(({ body }) => body.operationName)).size).toBe(3);
});

it('no API key passes through a cluster', async () => {
  const [server, redis, root] = [await wandbServer(), await startRedis(), tempFolder()];
  await startWorker(redis.url, root);
  const client = await connect(new Address(redis.url));
  const monitor = await client.monitor();
  onTestFinished(() => {
    for (const connection of [monitor, client]) connection.disconnect();
  });
  let traffic = '';
  monitor.on('monitor', (_, args) => {
    traffic += args.join(' ');
  });
  await train(2, { cluster: { url: redis.url, root }, wb: true, wandbApiKey: KEY, initHp: { WANDB_API_KEY: KEY } });
  expect(server.generations()).toEqual([[1, 2]]);
  expect(traffic).toContain('CartPole-v1');
  expect(traffic).not.toMatch(LEAK);
});

it('TensorBoard reads a run as it goes, and across a resume from an earlier checkpoint', async () => {
  const runDir = scratch();
  const python = spawn(pythonEnv('test'), [script('tensorboard_reference.py'), runDir], { stdio: 'pipe' });
  onTestFinished(() => void python.kill());
  const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
  const read = async () => {
    python.stdin.write('\n');
    return JSON.parse((await lines.next()).value);
  };
  const options = { runDir, workers: 0, tensorboard: true, envName: 'pôle <b>' };

  const first = await train(3, { ...options, checkpoint: 32 });
  const before = await read();
  expect(before['fitness/member_1']).toMatchObject({ plugin: 'scalars', steps: [64, 128, 192] });
  expect(before['fitness/member_1'].values.map(Number)).toEqual(first.fitnesses.map(([, second]) => second));
  expect(Number(before['hp.lr/member_1'].values[0])).toBe(Math.fround(pop[1].hp.lr));
  expect(before.config).toMatchObject({ plugin: 'text', values: [expect.stringContaining('    algo: "PPO"')] });

  await train(4, { ...options, resume: join(runDir, 'checkpoints/step-000000032.safetensors'), fitness: () => -1.5 });
  const { steps, values } = (await read())['fitness/member_1'];
  expect(steps).toEqual([64, 128, 192, 256]);
  expect(values.map(Number)).toEqual([first.fitnesses[0][1], -1.5, -1.5, -1.5]);
});
