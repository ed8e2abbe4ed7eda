import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import {
  collectRollouts,
  createPopulation,
  loadAgent,
  makeEnv,
  PPO,
  PrioritizedReplayBuffer,
  RainbowDQN,
  trainOffPolicy,
  trainOnPolicy,
} from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { encodeDocument, readDocument } from '#src/storage/document.js';
import { writeAtomically } from '#src/storage/files.js';
import { encodeSafetensors } from '#src/storage/safetensors.js';
import reinforce from '../modules/reinforce.js';
import { ROOT, scratch } from '../support/helpers.js';

const env = await makeEnv('Pendulum-v1', { numEnvs: 2 });
const [agent] = createPopulation(PPO, { env, size: 1, seed: 1, net: { hidden: [4] } });
await agent.learn(await collectRollouts(agent, env, 64));

const asFile = (state, format = { name: 'agent', version: 1 }) => Buffer.concat(encodeDocument(format, state));
const good = asFile(agent.state);

function load(bytes, options = {}) {
  const path = join(scratch(), 'agent.safetensors');
  writeFileSync(path, bytes);
  return loadAgent(path, options);
}

describe('an agent file', () => {
  it('holds the whole agent, which goes on learning to the same bits', async () => {
    const path = join(scratch(), 'new', 'folder', 'agent.safetensors');
    const original = agent.clone();
    const rollout = await collectRollouts(original, env, 64);
    await original.save(path);
    const loaded = await loadAgent(path);
    for (const learner of [original, loaded]) await learner.learn(rollout);
    expect(loaded.state).toEqual(original.state);
  });

  const { actor } = agent.state.networks;
  it.each([
    ['empty', Buffer.alloc(0), /it is empty/],
    ['cut in its header', good.subarray(0, 100), /truncated/],
    ['cut in its tensors', good.subarray(0, -1), /truncated/],
    ['text', Buffer.from('hello, this is no agent'), /not a safetensors file/],
    ['foreign', Buffer.concat(encodeSafetensors(new Map([['w', Float32Array.of(1)]]), {})), /not a Finch agent/],
    ['a checkpoint', asFile({}, { name: 'checkpoint', version: 1 }), /a Finch checkpoint file, not a Finch agent/],
    ['newer', asFile(agent.state, { name: 'agent', version: 99 }), /version 99, from a newer Finch/],
    ['changed', Buffer.concat([good.subarray(0, -1), Buffer.of(good.at(-1) ^ 1)]), /checksum/],
    [
      'misshapen',
      asFile({ ...agent.state, networks: { actor: { ...actor, m: new Float32Array(1) } } }),
      /do not fit its architecture/,
    ],
    ['short of a network', asFile({ ...agent.state, networks: { actor } }), /not the ones that PPO asks for/],
  ])('is refused when %s', (_, bytes, message) => expect(load(bytes)).rejects.toThrow(message));

  it('gives an error that names it, or a working agent, whatever byte is changed', async () => {
    const property = fc.asyncProperty(fc.nat(good.length - 1), fc.integer({ min: 32, max: 126 }), async (at, byte) => {
      const loaded = await load(Buffer.from(good).fill(byte, at, at + 1)).catch((error) => error);
      if (loaded instanceof Error) expect(loaded.message).toMatch(/^Cannot read the agent .*agent.safetensors: /);
      else expect(loaded.act([1, 0, 0])).toHaveLength(1);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('needs its algorithm supplied when that is not built in', async () => {
    const algorithm = reinforce();
    const bytes = asFile(createPopulation(algorithm, { env, size: 1 })[0].state);
    await expect(load(bytes)).rejects.toThrow(/"Reinforce" is not built in/);
    await expect(load(bytes, { algorithm: PPO })).rejects.toThrow(/made by the algorithm Reinforce, not by PPO/);
    expect((await load(bytes, { algorithm })).algorithm).toBe(algorithm);
    await expect(loadAgent('nowhere.safetensors')).rejects.toThrow(/no such file/);
  });
});

describe('files of format version 1', () => {
  const fixture = (name) => join(ROOT, 'test/fixtures/formats', name);
  const expected = JSON.parse(readFileSync(fixture('v1.json'), 'utf8'));

  it('an agent acts as it did', async () => {
    const old = await loadAgent(fixture('agent-v1.safetensors'));
    expect(old.actBatch(expected.observations).flat()).toBeAllClose(expected.actions, { absolute: 1e-5 });
    expect(old.hp).toMatchObject(expected.hp);
  });

  it('a checkpoint with prioritised replay and noisy networks resumes', async () => {
    const cartPole = await makeEnv('CartPole-v1', { numEnvs: 2 });
    const memory = new PrioritizedReplayBuffer({ capacity: 100 });
    const options = {
      env: cartPole,
      pop: createPopulation(RainbowDQN, { env: cartPole, size: 2 }),
      memory,
      evoSteps: 20,
      workers: 0,
      verbose: false,
    };
    const { elite } = await trainOffPolicy({ ...options, resume: fixture('replay-checkpoint-v1'), maxSteps: 60 });
    expect(elite.value([0, 0, 0.1, 0])).toBeCloseTo(expected.replay.value, 3);
    const { observations, weights } = memory.sample(4);
    expect([...observations, ...weights]).toBeAllClose(expected.replay.sample);
    expect((await trainOffPolicy({ ...options, resume: fixture('replay-checkpoint-v1'), maxSteps: 80 })).steps).toBe(
      160,
    );
  });

  it('a checkpoint resumes', async () => {
    const pop = createPopulation(PPO, { env, size: 2 });
    const { fitnesses } = await trainOnPolicy({
      env,
      pop,
      resume: fixture('checkpoint-v1'),
      maxSteps: 34 * 16,
      evoSteps: 16,
      workers: 0,
      verbose: false,
    });
    expect(fitnesses).toHaveLength(34);
    expect(fitnesses.slice(0, 33)).toEqual(expected.fitnesses);
  });
});

it('stores any plain data exactly', async () => {
  const [format, path] = [{ name: 'test', version: 1 }, join(scratch(), 'data')];
  const anything = fc.anything({
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    key: fc.constantFrom('$', 'value', 'a.b', 'a', 'b', ''),
  });
  const property = fc.asyncProperty(anything, async (data) => {
    writeFileSync(path, Buffer.concat(encodeDocument(format, { data })));
    expect(await readDocument(format, path, (read) => read)).toEqual({ data });
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

it('leaves the previous file whole, and nothing else, when a write fails half way', async () => {
  const folder = scratch();
  await writeAtomically(join(folder, 'file'), ['old']);
  await expect(writeAtomically(join(folder, 'file'), ['new', null])).rejects.toThrow(/Cannot write .*file/);
  expect(readFileSync(join(folder, 'file'), 'utf8')).toBe('old');
  expect(readdirSync(folder)).toEqual(['file']);
});
