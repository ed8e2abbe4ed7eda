import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { AgentTrainer, createPopulation, makeEnv, PPO, trainOnPolicy } from 'finch-rl';
import { describe, expect, it, vi } from 'vitest';
import { serverOf } from '#src/tracking/wandb/account.js';
import { WandbClient } from '#src/tracking/wandb/client.js';
import { Sender } from '#src/tracking/wandb/sender.js';
import { readSpool, Spool } from '#src/tracking/wandb/spool.js';
import { findSpools, syncSpool } from '#src/tracking/wandb/sync.js';
import { DATA, HintEnv } from '../modules/hint.js';
import { captureWarnings, ROOT, runNode, scratch, userProject } from '../support/helpers.js';
import { tinyModel } from '../support/llm.js';
import { KEY, LEAK, leaksIn, parseRow, wandbServer } from '../support/wandb.js';

const env = await makeEnv('CartPole-v1', { numEnvs: 2 });
const pop = createPopulation(PPO, {
  ...{ env, size: 2, seed: 1, net: { hidden: [4] } },
  hp: { learnStep: 16, batchSize: 16, updateEpochs: 1 },
});
const train = (generations, options = {}) =>
  trainOnPolicy({
    env,
    pop,
    maxSteps: 16 * generations,
    evoSteps: 16,
    workers: 0,
    verbose: false,
    wb: true,
    ...options,
  });
const finch = (...args) => runNode(['dist/cli/main.js', ...args]);
const answering = (status, headers, body) => (response) => response.writeHead(status, headers).end(body);

async function sync(server, folder) {
  for (const path of await findSpools(folder))
    await syncSpool(new WandbClient(server.url, KEY), path, (run) => run, 10_000);
}

it('sends the config, a row for each generation, and the summary', async () => {
  const server = await wandbServer();
  vi.stubEnv('WANDB_ENTITY', 'team');
  vi.stubEnv('WANDB_PROJECT', 'overruled');
  const wandbOptions = { id: 'a1', group: 'g', jobType: 'j', tags: ['t'], notes: 'n', config: { limit: Infinity } };
  const result = await train(3, { wandbProject: 'my poles', wandbRunName: 'first', wandbOptions });
  const run = server.runs.get('a1');
  expect(run).toMatchObject({ entity: 'team', project: 'my poles', displayName: 'first', exitcode: 0, received: 3 });
  expect(run).toMatchObject({ groupName: 'g', jobType: 'j', tags: ['t'], notes: 'n' });
  expect(parseRow(run.config)).toMatchObject({ algo: { value: 'PPO' }, limit: { value: 'Infinity' } });
  const rows = run.lines.map(parseRow);
  expect(rows.map((row) => row._step)).toEqual([32, 64, 96]);
  expect(rows.map((row) => [row['fitness/member_0'], row['fitness/member_1']])).toEqual(result.fitnesses);
  expect(rows[2]).toMatchObject({ 'hp.lr/member_1': pop[1].hp.lr, 'policyLoss/member_0': expect.any(Number) });
  expect(parseRow(run.summary)).toMatchObject({ stopReason: 'maxSteps', eliteFitness: result.eliteFitness, _step: 96 });
  expect(existsSync('wandb')).toBe(false);
});

describe("the official client's settings", () => {
  const writeSettings = (text) => writeFileSync(join(process.env.WANDB_CONFIG_DIR, 'settings'), text);

  it('name and label the run, unless an option does', async () => {
    const [server, runDir] = [await wandbServer(), scratch()];
    const variables = { RUN_ID: 'a1', NAME: 'first', RUN_GROUP: 'g', TAGS: 'x, y,', NOTES: 'n', JOB_TYPE: 'j' };
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(`WANDB_${name}`, value);
    await train(1, { runDir, wandbOptions: { notes: 'mine' } });
    const labels = { displayName: 'first', groupName: 'g', tags: ['x', 'y'], notes: 'mine', jobType: 'j' };
    expect(server.runs.get('a1')).toMatchObject(labels);
    await train(2, { runDir, resume: runDir });
    expect(server.generations()).toEqual([[1, 2]]);
    vi.stubEnv('WANDB_RUN_ID', '../a');
    await expect(train(1)).rejects.toThrow('WANDB_RUN_ID must have 1 to 64');
  });

  it.each(['[default]\nmode = offline\n', '; Edited\r\n[default]\r\n  Mode: offline\r\n[other]\r\nmode = online'])(
    'keep a run offline with %j, unless a variable overrules the file',
    async (text) => {
      const [server, dir] = [await wandbServer(), scratch()];
      writeSettings(text);
      vi.stubEnv('WANDB_DIR', dir);
      await train(1);
      expect([server.runs.size, (await findSpools(dir)).length]).toEqual([0, 1]);
      vi.stubEnv('WANDB_MODE', 'online');
      await train(1);
      expect(server.runs.size).toBe(1);
    },
  );

  it('name the server, and are refused if they are damaged', async () => {
    const server = await wandbServer();
    vi.stubEnv('WANDB_BASE_URL', undefined);
    writeSettings(`[default]\nbase_url = ${server.url}/\nentity = team\nproject = poles\n`);
    // Checked first, so that a failure sends nothing to the hosted service.
    expect(serverOf('test')).toBe(server.url);
    await train(1);
    expect([...server.runs.values()]).toMatchObject([{ entity: 'team', project: 'poles' }]);
    writeSettings(`base_url = ${server.url}`);
    expect(() => serverOf('test')).toThrow(/cannot read the W&B settings in .*settings: line 1 must be/);
    writeSettings('[default]\nbase_url = private');
    expect(() => serverOf('test')).toThrow(/settings: base_url must be a URL/);
  });
});

describe('a resumed run', () => {
  it.each([
    ['its run folder', (a) => [{ runDir: a }, { runDir: a }]],
    ['its checkpoint folder', (a) => [{ checkpointPath: a }, { checkpointPath: a }]],
    ['another folder', (a) => [{ runDir: a }, { runDir: scratch() }]],
    ['no folder', (a) => [{ runDir: a }, { resume: join(a, 'checkpoints/latest.safetensors') }]],
  ])('continues the same W&B run in %s', async (_, optionsOf) => {
    const [server, resume] = [await wandbServer(), scratch()];
    const [first, second] = optionsOf(resume);
    await train(2, { ...first, wandbProject: 'p' });
    await train(4, { resume, ...second });
    expect(server.generations()).toEqual([[1, 2, 3, 4]]);
    expect([...server.runs.values()]).toMatchObject([{ received: 4, project: 'p' }]);
  });

  it('repeats no row that was logged after its checkpoint, and says if it now differs', async () => {
    const [server, runDir, warnings] = [await wandbServer(), scratch(), captureWarnings()];
    const resume = join(runDir, 'checkpoints/step-000000016.safetensors');
    await train(3, { runDir, checkpoint: 16 });
    appendFileSync((await findSpools(runDir))[0], '{"step":128,"ro');
    await train(4, { runDir, resume });
    expect(warnings).toEqual([]);
    await train(5, { runDir, resume, fitness: () => 0.25 });
    expect(warnings).toEqual([
      expect.stringMatching(/task has changed/),
      expect.stringMatching(/keeps its rows up to step 128/),
    ]);
    expect([...server.runs.values()]).toMatchObject([{ received: 5 }]);

    await train(2, { runDir: scratch(), resume });
    expect(server.generations()).toEqual([
      [1, 2, 3, 4, 5],
      [1, 2],
    ]);
  });

  it('sends the generations from before wb was set, or from when it was offline', async () => {
    const [server, runDir] = [await wandbServer(), scratch()];
    await train(1, { runDir, wb: false });
    await train(2, { runDir, resume: runDir, wandbOptions: { mode: 'offline' } });
    expect(server.requests).toEqual([]);
    await train(3, { runDir, resume: runDir });
    expect(server.generations()).toEqual([[1, 2, 3]]);
  });
});

it("takes a fresh id where its own has another run's rows", async () => {
  const [server, runDir, warnings] = [await wandbServer(), scratch(), captureWarnings()];
  await train(1, { wandbOptions: { id: 'same' } });
  await train(2, { runDir, wandbOptions: { id: 'same' } });
  expect(server.generations()).toEqual([[1], [1, 2]]);
  expect(warnings).toEqual([expect.stringMatching(/same has rows from another run/)]);
  expect(readdirSync(join(runDir, 'wandb'))).toEqual([`finch-${[...server.runs.keys()][1]}.jsonl`]);
});

it('marks a run that failed', async () => {
  const server = await wandbServer();
  await expect(train(2, { onGeneration: () => Promise.reject(new Error('mine')) })).rejects.toThrow('mine');
  expect([...server.runs.values()]).toMatchObject([{ exitcode: 1, received: 1 }]);
});

describe('an outage', () => {
  const echo = (response, { headers }) => response.writeHead(400).end(`bad ${headers.authorization} ${KEY}`);
  it.each([
    ['refuses connections', undefined, /ECONNREFUSED/],
    ['hangs', () => true, /no answer/],
    ['drops connections', (response) => response.destroy(), /socket hang up|ECONNRESET/],
    ['answers 503', answering(503), /answered 503/],
    ['answers 429', answering(429, { 'retry-after': '3600' }), /answered 429/],
    ['answers 401', answering(401), /key is not accepted/],
    ['is a login page', answering(200, {}, '<html>'), /does not answer as a W&B server/],
    ['has a GraphQL error', answering(200, {}, '{"errors":[{"message":"no such entity"}]}'), /no such entity/],
    ['repeats the key', echo, /bad Basic \.\.\. \.\.\./],
  ])('costs no row and no wait when the server %s', async (_, fault, reason) => {
    const [server, runDir, warnings] = [await wandbServer(), scratch(), captureWarnings()];
    server.fault = fault;
    if (!fault) server.close();
    const started = performance.now();
    const { stopReason } = await train(3, { runDir, wandbOptions: { finishTimeout: 0.05 } });
    // One wait for a request would take 30 s.
    expect(performance.now() - started).toBeLessThan(10_000);
    expect(stopReason).toBe('maxSteps');
    expect(warnings.length).toBeLessThanOrEqual(2);
    expect(warnings.at(-1)).toContain(`finch sync ${join(runDir, 'wandb')}`);
    expect(warnings.join()).toMatch(reason);
    expect(warnings.join()).not.toMatch(LEAK);

    server.fault = undefined;
    if (!fault) await server.reopen();
    await sync(server, runDir);
    expect(server.generations()).toEqual([[1, 2, 3]]);
  });

  it('lets the process end, and leaves the spool of a run without a folder in ./wandb', async () => {
    const [server, cwd] = [await wandbServer(), userProject({})];
    server.fault = () => true;
    const script = `import * as f from 'finch-rl'; const env = await f.makeEnv('CartPole-v1');
      const pop = f.createPopulation(f.PPO, { env, size: 1 });
      await f.trainOnPolicy({ env, pop, maxSteps: 16, workers: 0, wb: true, wandbOptions: { finishTimeout: 0 } });`;
    const started = performance.now();
    const { status, stderr } = await runNode(['--input-type=module', '-e', script], { cwd });
    expect(performance.now() - started).toBeLessThan(20_000);
    expect([status, stderr]).toEqual([0, expect.stringContaining('finch sync wandb\n')]);
    server.fault = undefined;
    await sync(server, cwd);
    expect(server.generations()).toEqual([[1]]);
  });
});

describe('the sender', () => {
  const INTERVALS = { update: 5, heartbeat: 30, firstRetry: 10, maxRetry: 1000 };
  const rowOf = (step, more) => ({ step, row: JSON.stringify({ 'run/generation': step, more }) });
  const senderOf = (server, rows) => {
    const spool = new Spool({ id: 'r', project: 'p', config: '{}' }, rows);
    return [new Sender(new WandbClient(server.url, KEY), spool, {}, INTERVALS), spool];
  };

  it('backs off, waits as long as it is asked to, catches up, and then shows that it is alive', async () => {
    const server = await wandbServer();
    const faults = [answering(429, { 'retry-after': '0.1' }), ...Array(3).fill(answering(500))];
    server.fault = (response, { url }) => url !== '/graphql' && faults.shift()?.(response);
    const [sender, spool] = senderOf(server, [rowOf(1)]);
    await vi.waitUntil(() => faults.length < 3, { timeout: 20_000, interval: 5 });
    await spool.add(rowOf(2));
    await vi.waitUntil(() => JSON.stringify(server.requests.at(-1).body) === '{}', { timeout: 20_000, interval: 5 });
    expect(server.generations()).toEqual([[1, 2]]);
    const times = server.requests.slice(2).map(({ at }) => at);
    for (const [i, least] of [100, 20, 40, 80].entries()) expect(times[i + 1] - times[i]).toBeGreaterThan(least - 3);
    expect(await sender.finish(10_000)).toBeUndefined();
  });

  it('sends a backlog in pieces, and one whose answer was lost to the same place again', async () => {
    const server = await wandbServer();
    server.fault = (response) => {
      if (server.requests.length === 4) response.end = () => response.destroy();
    };
    const steps = [1, 2, 3, 4, 5, 6, 7];
    const [sender] = senderOf(
      server,
      steps.map((step) => rowOf(step, 'x'.repeat(100_000))),
    );
    expect(await sender.finish(10_000)).toBeUndefined();
    expect(server.requests.slice(2).map(({ body }) => body.files['wandb-history.jsonl'].offset)).toEqual([0, 3, 3, 6]);
    expect(server.generations()).toEqual([steps]);
  });
});

describe('the key and the mode', () => {
  it('without a key, a run with a folder goes offline, and any other is refused', async () => {
    const [server, runDir, warnings] = [await wandbServer(), scratch(), captureWarnings()];
    vi.stubEnv('WANDB_API_KEY', '');
    await expect(train(1)).rejects.toThrow(/^trainOnPolicy: wb is true, but there is no API key/);
    await train(2, { runDir });
    expect(warnings).toEqual([expect.stringMatching(/no W&B API key, so the run is logged offline/)]);
    expect(server.requests).toEqual([]);
    expect((await readSpool((await findSpools(runDir))[0])).rows).toHaveLength(2);
  });

  it("reads the server's own entry of .netrc, and no other", async () => {
    const server = await wandbServer();
    vi.stubEnv('WANDB_API_KEY', '');
    const others = 'machine other login machine password no\r\n# machine x\r\ndefault login me password no\r\n';
    writeFileSync(process.env.NETRC, others);
    await expect(train(1)).rejects.toThrow('no API key');
    writeFileSync(
      process.env.NETRC,
      `machine ${new URL(server.url).host}\n  login user\n  password "${KEY}"\n${others}`,
    );
    await train(1);
    expect(server.generations()).toEqual([[1]]);
  });

  it('WANDB_MODE sets the mode, unless the option does', async () => {
    const [server, dir] = [await wandbServer(), scratch()];
    vi.stubEnv('WANDB_MODE', 'disabled');
    await train(1, { wandbOptions: { dir } });
    expect(readdirSync(dir)).toEqual([]);
    vi.stubEnv('WANDB_MODE', 'Offline');
    await train(1, { wandbOptions: { dir, id: 'once' } });
    expect([readdirSync(join(dir, 'wandb')), server.requests]).toEqual([['finch-once.jsonl'], []]);
    await expect(train(1, { wandbOptions: { dir, id: 'once' } })).rejects.toThrow('already holds the W&B run once');
    await train(1, { wandbOptions: { mode: 'online' } });
    expect(server.generations()).toEqual([[1]]);
  });

  it.each([
    [{ wandbOptions: { job_type: 'a' } }, {}, /in wandbOptions, unknown key "job_type". Did you mean "jobType"/],
    [{ wandbOptions: { sync_tensorboard: true } }, {}, /unknown key "sync_tensorboard"/],
    [{ wandbOptions: { id: '../up' } }, {}, /wandbOptions.id must have 1 to 64/],
    [{ wandbOptions: [{ wandbApiKey: KEY }] }, {}, /wandbOptions must be an object/],
    [{ wandbProject: 'team/poles' }, {}, /wandbProject must have 1 to 128 characters, and none of/],
    [{ wandbApiKey: [KEY] }, {}, /wandbApiKey must be an API key/],
    [{}, { WANDB_API_KEY: `"${KEY}"` }, /WANDB_API_KEY must be an API key/],
    [{}, { WANDB_MODE: 'shared' }, /WANDB_MODE must be one of "online", "offline"/],
    [{}, { WANDB_BASE_URL: (url) => url.replace('//', `//api:${KEY}@`) }, /WANDB_BASE_URL must be a URL/],
  ])('refuses what is wrong before training, and shows no key (%#)', async (options, variables, message) => {
    const server = await wandbServer();
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value.call ? value(server.url) : value);
    const error = await train(1, options).catch((thrown) => thrown);
    expect(error.message.replaceAll("'", '"')).toMatch(message);
    expect(inspect(error)).not.toMatch(LEAK);
    expect(server.requests).toEqual([]);
  });

  it('no key reaches the run folder or the config on the server', async () => {
    const [server, runDir] = [await wandbServer(), scratch()];
    vi.stubEnv('WANDB_API_KEY', 'overruled');
    await train(2, {
      ...{ runDir, logCsv: true, saveElite: true, tensorboard: true, wandbApiKey: KEY },
      initHp: { WANDB: true, WANDB_API_KEY: KEY },
      wandbOptions: { config: { all: [{ wandbApiKey: KEY }] } },
    });
    expect(server.generations()).toEqual([[1, 2]]);
    expect(readFileSync(join(runDir, 'config.json'), 'utf8')).toContain('"WANDB": true');
    expect(leaksIn(runDir)).toEqual([]);
    expect(JSON.stringify(server.requests.map(({ body }) => body))).not.toMatch(LEAK);
  });

  it('AgentTrainer uses the key in its config, and does not show it', async () => {
    const [server, runDir, model] = [await wandbServer(), scratch(), await tinyModel({ context: 400 })];
    captureWarnings();
    vi.stubEnv('WANDB_API_KEY', '');
    const config = [
      ...[`model.name=${model.name}`, `run_dir=${runDir}`, 'workers=0', 'population.size=1', 'training.max_steps=1'],
      ...['data.train_batch_size=1', 'algorithm.group_size=2', 'algorithm.max_new_tokens=1', 'validation.rows=1'],
      ...['tracking.verbose=false', 'tracking.wb=true', 'tracking.wandb_options.job_type=hint'],
    ];
    const trainerOf = (entry) => new AgentTrainer({ ...DATA, envClass: HintEnv, config: [...config, entry] });
    expect(() => trainerOf(`tracking.wandb_api_key ${KEY}`)).toThrow("'tracking.wandb_api_key ...");
    const trainer = trainerOf(`tracking.wandb_api_key=${KEY}`);
    await trainer.train();
    expect([...server.runs.values()]).toMatchObject([{ jobType: 'hint', received: 1 }]);
    expect(inspect(trainer, { depth: 4, showHidden: true }) + JSON.stringify(trainer.config)).not.toMatch(LEAK);
    expect(leaksIn(runDir)).toEqual([]);
  });
});

describe('finch sync', () => {
  const fixture = join(ROOT, 'test/fixtures/formats/wandb-spool-v1');

  it('sends a spool of format version 1, and only once', async () => {
    const server = await wandbServer();
    const { status, stdout } = await finch('sync', fixture, '--project', 'moved');
    expect([status, stdout]).toEqual([0, `${server.url}/me/moved/runs/sample: sent 2 of 2 rows\n`]);
    await sync(server, fixture);
    const run = server.runs.get('sample');
    expect(run).toMatchObject({ received: 2, exitcode: 0, tags: ['old'] });
    expect(parseRow(run.summary)).toMatchObject({ stopReason: 'maxSteps', _step: 32 });
  });

  it('fails with the cause', async () => {
    const [server, folder] = [await wandbServer(), scratch()];
    server.fault = answering(403, {}, 'no access');
    cpSync(fixture, folder, { recursive: true });
    const good = readFileSync(join(folder, 'finch-sample.jsonl'), 'utf8');
    writeFileSync(join(folder, 'finch-newer.jsonl'), good.replace('"version":1', '"version":2'));
    writeFileSync(join(folder, 'finch-damaged.jsonl'), good.replace('\n', '\n}'));
    const [failed, keyless] = await Promise.all([
      finch('sync', folder),
      runNode(['dist/cli/main.js', 'sync', folder], { env: { WANDB_API_KEY: '' } }),
    ]);
    expect(failed.status).toBe(1);
    for (const cause of ['403: no access', 'from a newer Finch', 'line 2 is not JSON'])
      expect(failed.stderr).toContain(cause);
    expect(keyless).toMatchObject({ status: 2, stderr: expect.stringContaining('no W&B API key') });
  });
});
