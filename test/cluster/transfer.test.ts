import { realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import * as finch from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { append, appendStored, createStore, updatePrioritySums } from '#src/buffers/store.js';
import { Address } from '#src/cluster/address.js';
import { CHUNK_BYTES, pack, unpack } from '#src/cluster/blob.js';
import { ChunkCache } from '#src/cluster/blob-store.js';
import { codeFromRefs, codeToRefs } from '#src/cluster/code.js';
import { assertLoadable } from '#src/cluster/confinement.js';
import { ReplayMirror, ReplayPublisher } from '#src/cluster/replay.js';
import { ROOT, scratch, userProject } from '../support/helpers.js';
import { letterGym, tinyModel } from '../support/llm.js';

describe('a blob', () => {
  const weights = Float32Array.from({ length: 2000 }, (_, i) => i);

  it('holds what a thread can be sent, each array with a buffer of its own', () => {
    const value = {
      numbers: [Number.NaN, -0, 1n, undefined],
      map: new Map([['a', Uint8Array.of(1, 2)]]),
      part: weights.subarray(3, 1500),
      shared: new Int32Array(new SharedArrayBuffer(8)).fill(7),
      error: new RangeError('no'),
    };
    const { ref, chunks } = pack(value);
    const copy = unpack(ref, chunks);
    expect(copy).toEqual(value);
    expect(copy.part.buffer.byteLength).toBe(4 * 1497);
    expect(() => pack({ reward: () => 1 })).toThrow(/could not be cloned/);
  });

  it('shares the large arrays of equal members, and cuts huge ones up', () => {
    const [a, b] = [pack({ id: 1, weights }), pack({ id: 2, weights: weights.slice() })];
    expect(a.ref[1]).toEqual(b.ref[1]);
    expect(a.ref[0]).not.toEqual(b.ref[0]);
    const huge = new Uint8Array(CHUNK_BYTES + 5).fill(1, CHUNK_BYTES - 1);
    const { ref, chunks } = pack(huge);
    expect(ref[1].map((hash) => chunks.get(hash).length)).toEqual([CHUNK_BYTES, 5]);
    expect(Buffer.compare(unpack(ref, chunks), huge)).toBe(0);
  });

  it('leaves the cache when it is the least recently used', () => {
    const cache = new ChunkCache(20);
    for (const hash of ['a', 'b']) cache.add(hash, Buffer.alloc(10));
    cache.get('a');
    cache.add('c', Buffer.alloc(10));
    expect(['a', 'b', 'c'].filter((hash) => cache.get(hash))).toEqual(['a', 'c']);
  });
});

describe("a worker's copy of a replay buffer", () => {
  /** A blob store in memory, a store, and a generation that adds `rows` transitions and changes some priorities. */
  function setUp(capacity) {
    const held = new Map();
    const blobs = {
      bytes: 0,
      async put(value) {
        const { ref, chunks } = pack(value);
        for (const [hash, chunk] of chunks) {
          held.set(hash, Buffer.from(chunk));
          blobs.bytes += chunk.length;
        }
        return ref;
      },
      get: async (ref) => unpack(ref, held),
    };
    const random = new finch.Random(1);
    const store = createStore({ capacity, observationSize: 1, actionSize: 1, alpha: 0.6 }, true);
    const publisher = new ReplayPublisher(blobs);
    const generation = async (rows, masked = false) => {
      const column = (size = 1) => Float32Array.from({ length: size * rows }, () => random.integer(2));
      const flags = { terminated: Uint8Array.from(column()), truncated: new Uint8Array(rows) };
      const columns = { observations: column(), nextObservations: column(), actions: column(), rewards: column() };
      const own = createStore({ ...store, capacity: rows }, false);
      append(own, { ...columns, ...flags, actionMasks: masked ? column(2) : undefined }, 1);
      appendStored(store, own);
      // Few values, so that a new transition often has the priority that its slot had.
      for (let i = 0; i < 10; i++) store.priorities[random.integer(Math.min(store.added, capacity))] = 1 + (i % 2);
      updatePrioritySums(store);
      const view = await publisher.publish(store);
      const kept = new Set(publisher.refs.flat(2));
      for (const hash of held.keys()) if (!kept.has(hash)) held.delete(hash);
      return view;
    };
    return { blobs, store, publisher, generation };
  }

  it('is exact as the ring wraps, whether it follows each generation, skips some or joins late', async () => {
    const { blobs, store, generation } = setUp(100);
    const mirrors = [1, 3, 13].map((every) => ({ every, mirror: new ReplayMirror(blobs) }));
    const first = await generation(7);
    for (let i = 1; i <= 40; i++) {
      const view = await generation([17, 0, 30, 0, 0, 9, 130][i % 7], i > 10);
      for (const { every, mirror } of [...mirrors, { every: 5, mirror: new ReplayMirror(blobs) }])
        if (i % every === 0) expect(await mirror.at(view)).toEqual(store);
    }
    await expect(mirrors[0].mirror.at(first)).rejects.toThrow(/a generation that has ended/);
  });

  it('costs the same for each generation whatever its size, and its log stays short', async () => {
    const costs = [];
    for (const capacity of [300, 30_000]) {
      const { blobs, generation } = setUp(capacity);
      await generation(capacity);
      blobs.bytes = 0;
      for (let i = 0; i < 10; i++) await generation(20);
      costs.push(blobs.bytes);
    }
    expect(costs[1]).toBeLessThan(1.1 * costs[0]);
    const { publisher, generation } = setUp(40);
    await generation(40);
    for (let i = 0; i < 200; i++) await generation(0);
    expect(publisher.refs.length).toBeLessThan(60);
  });
});

describe('code', () => {
  const project = () => realpathSync(userProject({ 'lib/reward.js': 'export default () => 1;' }));

  it("is named from one root and found under another, and Finch's own needs no module", async () => {
    const [here, there] = [project(), project()];
    const task = finch.makeTask('arithmetic');
    const code = {
      rewardFn: { module: pathToFileURL(join(here, 'lib/reward.js')), options: { module: 'left as it is' } },
      builtIn: [finch.ToolEnv, finch.calculator, task.rewardFn],
    };
    const { ref, chunks } = pack(codeToRefs(code, here, ''));
    expect(String([...chunks.values()])).not.toContain(here);
    const { rewardFn, builtIn } = await codeFromRefs(unpack(ref, chunks), there);
    expect(rewardFn).toEqual({ ...code.rewardFn, module: pathToFileURL(join(there, 'lib/reward.js')).href });
    expect(builtIn.slice(0, 2)).toEqual(code.builtIn.slice(0, 2));
    expect([builtIn[2]('7', '7'), builtIn[2]('8', '7')]).toEqual([1, 0]);
  });

  it("can't travel as a closure, a subclass, an instance or a file outside the root", () => {
    const [root, other] = [project(), project()];
    for (const [value, message] of [
      [{ tools: [{ ...finch.calculator, run: () => 1 }] }, /envArgs.tools.0.run is a function or class/],
      [class extends finch.ChatAgent {}, /pass { module, exportName, options }/],
      [{ random: new finch.Random(1) }, /envArgs.random can't travel/],
      [{ module: join(other, 'lib/reward.js') }, /or set cluster.root/],
    ])
      expect(() => codeToRefs(value, root, 'envArgs')).toThrow(message);
  });

  it('is loaded only from under the root, or from among the built-ins', () => {
    const [root, other] = [project(), project()];
    symlinkSync(other, join(root, 'link'), 'junction');
    const loading = (url) => () => assertLoadable(root, url);
    const inRoot = (path) => `${pathToFileURL(root).href}/${path}`;
    for (const path of ['lib/reward.js', 'node_modules/finch-rl/dist/algorithms/ppo.js'])
      expect(loading(inRoot(path))).not.toThrow();
    for (const url of [inRoot('link/lib/reward.js'), inRoot('../a.js'), inRoot('%2e%2e/a.js'), `file://${root}x/a.js`])
      expect(loading(url)).toThrow(/lies outside the worker's root/);
    for (const url of ['node:child_process', 'yaml', 'data:text/javascript,0']) expect(loading(url)).toThrow(/no file/);
    // Also where the package lies under the root.
    const child = pathToFileURL(join(ROOT, 'dist/envs/python/child.js')).href;
    expect(() => assertLoadable(realpathSync(ROOT), child)).toThrow(/not a module that a job may name/);
  });
});

it('an address shows no password', () => {
  const address = new Address('rediss://me:s3%2Fcret@[::1]:7000/2?ca=ca.pem');
  expect(address).toMatchObject({ host: '::1', port: 7000, database: 2, username: 'me', tls: { ca: 'ca.pem' } });
  expect(address.password).toBe('s3/cret');
  expect([String(address), inspect(address), JSON.stringify(address)].join()).not.toMatch(/cret/);
  expect(address.explain(new Error('got s3/cret, or s3%2Fcret'))).toBe('got ***, or ***');
});

describe('before anything connects, a run refuses', async () => {
  const env = await finch.makeEnv('CartPole-v1');
  const pop = finch.createPopulation(finch.PPO, { env, size: 1 });
  const model = await tinyModel();
  // Nothing can listen on port 0.
  const url = 'redis://:s3cret@127.0.0.1:0';
  const train = (options) => () => finch.trainOnPolicy({ env, pop, cluster: { url }, ...options });
  const trainer = (config, options) => async () =>
    new finch.AgentTrainer({
      envClass: finch.GuessNumberEnv,
      trainDataset: [{}],
      valDataset: [{}],
      config,
      ...options,
    }).train();
  const reasoning = () =>
    finch.finetuneLlmReasoning({
      pop: finch.createPopulation(finch.GRPO, { model, size: 1 }),
      env: letterGym(),
      cluster: { url },
    });

  it.each([
    [/cluster must be an object: { url }/, train({ cluster: url })],
    [/cluster must be an object: { url }/, train({ cluster: [url] })],
    [/unknown key "uri". Did you mean "url"/, train({ cluster: { uri: url } })],
    [/cluster.url must be a string/, train({ cluster: { url: new URL(url) } })],
    [/cluster.url must have the form/, train({ cluster: { url: url.replace('redis', 'http') } })],
    [/cluster.url must have the form/, train({ cluster: { url: 'redis://me:1/s3cret@127.0.0.1:0' } })],
    [/has a user and no password/, train({ cluster: { url: 'redis://s3cret@127.0.0.1:0' } })],
    [/unknown parameter/, train({ cluster: { url: `${url}?password=s3cret` } })],
    [/cluster.wait must be 0 or more seconds/, train({ cluster: { url, wait: -1 } })],
    [/cluster.root must be a folder/, () => train({ cluster: { url, root: join(scratch(), 'none') } })()],
    [/workers does not apply with cluster/, train({ workers: 2 })],
    [/on a cluster, workers cannot load collectRolloutsFn. Export it/, train({ collectRolloutsFn: () => {} })],
    [/on a cluster, rewardFn is a function or class/, reasoning],
    [
      /on a cluster, agentClass is a function/,
      trainer([`cluster.url=${url}`], { agentClass: () => new finch.ChatAgent() }),
    ],
    [/workers does not apply with cluster/, trainer([`cluster.url=${url}`, 'workers=1'])],
    [/is not of the form key=value/, trainer([`cluster.url ${url}`])],
    [/cluster must be an object/, trainer([`cluster=${url}`])],
  ])('%s', async (message, start) => {
    const error = await start().catch((error) => error);
    expect(error.message).toMatch(message);
    expect(inspect(error, { depth: 9 })).not.toMatch(/s3cret/);
  });
});
