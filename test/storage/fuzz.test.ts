// Whatever our parsers are given, they read it or refuse it in their own words, and soon.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { createPopulation, loadAgent, loadModel, MADDPG, makeEnv, PPO, RainbowDQN } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { MessageReader } from '#envs/python/wire.js';
import { createStore, rowShapeOf } from '#src/buffers/store.js';
import { z } from '#src/core/options.js';
import { nest, overridesOf } from '#src/core/overrides.js';
import { readCheckpoint } from '#src/node/run/checkpoint.js';
import { listTensors, readFloats } from '#src/storage/tensor-file.js';
import { damaged, edited, headerOf, UNCLEAR, withHeader } from '../support/fuzz.js';
import { captureWarnings, ROOT, scratch } from '../support/helpers.js';

// FUZZ=50 runs fifty times as many cases.
const SCALE = Number(process.env.FUZZ ?? 1);

function copyOf(fixture) {
  const path = join(scratch(), 'copy');
  cpSync(join(ROOT, 'test/fixtures/formats', fixture), path, { recursive: true });
  return path;
}

/** `use` must work on whatever `read` accepts. Both outcomes must come up, or the cases test too little. */
async function fuzz(inputs, runs, read, use = () => {}, examples = []) {
  const outcomes = new Set();
  const property = fc.asyncProperty(inputs, async (input) => {
    const started = performance.now();
    const [outcome] = await Promise.allSettled([(async () => read(input))()]);
    outcomes.add(outcome.status);
    if (outcome.status === 'fulfilled') await use(outcome.value);
    else expect(outcome.reason.message).not.toMatch(UNCLEAR);
    expect(performance.now() - started).toBeLessThan(5000);
  });
  await fc.assert(property, { seed: 1, numRuns: runs * SCALE, endOnFailure: true, examples });
  expect(outcomes.size).toBe(2);
}

async function fuzzFile(path, runs, read, use) {
  const file = readFileSync(path);
  const write = (bytes) => {
    // Writing over a file makes some file systems sync it.
    rmSync(path);
    writeFileSync(path, bytes);
    return read();
  };
  await fuzz(damaged(file), runs, write, use, [[file]]);
  writeFileSync(path, file);
}

/** Reads a file with one part of its description changed. */
function readWith(path, part, value, read) {
  writeFileSync(path, edited(readFileSync(path), [[['__metadata__', 'finch', 'data', ...part.split('.')], value]]));
  return read();
}

it("a model's safetensors", async () => {
  const path = join(copyOf('llm-agent-v1'), 'adapter_model.safetensors');
  await fuzzFile(path, 150, async () => {
    for (const tensor of (await listTensors(path)).slice(0, 4)) await readFloats(tensor);
  });
});

describe('an agent file', async () => {
  const pixels = await makeEnv('PixelCatch-v0', { frameStack: 2 });
  const team = await makeEnv('simple_speaker_listener', { frameStack: 2 });
  const net = { hidden: [2], lstm: 1, cnn: { channels: [1], kernels: [3], strides: [3] } };
  const [seer] = createPopulation(PPO, { env: pixels, size: 1, seed: 1, net, hp: { recurrent: true } });
  const [players] = createPopulation(MADDPG, { env: team, size: 1, seed: 1, net: { hidden: [2] } });
  const saved = async (agent) => {
    const path = join(scratch(), 'agent.safetensors');
    await agent.save(path);
    return path;
  };

  it.each([
    ['with a CNN, an LSTM and a frame stack', seer],
    ['of a team', players],
  ])('%s', async (_, agent) => {
    captureWarnings();
    const path = await saved(agent);
    await fuzzFile(
      path,
      80,
      () => loadAgent(path),
      (loaded) => [loaded.player(), loaded.actBatch(new Float32Array(loaded.observationSpace.size))],
    );
  });

  it('of a language model', async () => {
    captureWarnings();
    const [folder, model] = [copyOf('llm-agent-v1'), await loadModel(copyOf('tiny-model'))];
    await fuzzFile(join(folder, 'finch.safetensors'), 30, () => loadAgent(folder, { model }));
  });

  const box = { kind: 'Box', low: 0, high: 1, shape: [2 ** 24] };
  const image = 'networks.actor.architecture.encoder.images.0';
  it.each([
    ['observationSpace', { kind: 'Tuple', spaces: Array(100).fill(box) }, /at most 2\^25 elements/],
    ['frames.count', 2 ** 31, /frame stack does not fit/],
    [`${image}.start`, 1, /do not fit together/],
    [`${image}.layers`, [], /must not be empty/],
    [`${image}.layers.0.residual`, true, /do not fit together/],
    ['seed', { $: 'clamped', value: { length: 2 ** 31 } }, /gives the type 'clamped' to/],
    ['seed', JSON.parse('['.repeat(300) + ']'.repeat(300)), /nested too deeply/],
    ['networks.actor.m', { $: 'tensor', value: 'networks.actor.weights' }, /used twice/],
  ])('is refused for its %s (%#)', async (part, value, message) => {
    const path = await saved(seer);
    await expect(readWith(path, part, value, () => loadAgent(path))).rejects.toThrow(message);
  });

  it("is refused if a team's spaces are those of one agent", async () => {
    const path = await saved(players.copy({ ...players.state, frames: undefined }));
    const single = { kind: 'Discrete', n: 2 };
    await expect(readWith(path, 'actionSpace', single, () => loadAgent(path))).rejects.toThrow(/not those of a team/);
  });

  it('is refused if its tensors share their bytes', async () => {
    const path = await saved(seer);
    const file = readFileSync(path);
    const { __metadata__, ...tensors } = headerOf(file);
    writeFileSync(path, withHeader(file, JSON.stringify({ ...tensors, again: tensors['networks.actor.m'] })));
    await expect(loadAgent(path)).rejects.toThrow('has no place of its own');
  });
});

describe('a checkpoint', async () => {
  const env = await makeEnv('CartPole-v1');
  const pop = createPopulation(RainbowDQN, { env, size: 2, net: { hidden: [2] } });
  const good = headerOf(readFileSync(join(ROOT, 'test/fixtures/formats/replay-checkpoint-v1/latest.safetensors')));
  const { capacity, alpha, segments } = good.__metadata__.finch.data.replay;
  const read = (folder) => readCheckpoint(folder, pop, createStore({ ...rowShapeOf(env), capacity, alpha }, false));

  it('and each part of its replay', async () => {
    const folder = copyOf('replay-checkpoint-v1');
    await fuzzFile(join(folder, 'latest.safetensors'), 60, () => read(folder));

    await fuzzFile(join(folder, 'parts', `${segments[0].part}.safetensors`), 30, () => read(folder));
  });

  it.each([
    ['replay.bytes', [[0, 2 ** 40]], /description of its buffer is damaged/],
    ['replay.priorityParts', [], /description of its buffer is damaged/],
    ['replay.priorityParts', [segments[0].part], /priorities is required/],
    ['history.1.members', [], /history lacks a generation or a member/],
    ['historyParts', Array(1000).fill(segments[0].part), /history lacks a generation or a member/],
    ['population.0.episodes.observations', { length: 2 ** 31 }, /must be a float32 tensor/],
  ])('is refused for its %s (%#)', async (part, value, message) => {
    const folder = copyOf('replay-checkpoint-v1');
    await expect(readWith(join(folder, 'latest.safetensors'), part, value, () => read(folder))).rejects.toThrow(
      message,
    );
  });
});

it('overrides', async () => {
  const schema = z.strictObject({
    data: z.strictObject({ batchSize: z.int(), name: z.string() }).optional(),
    open: z.looseObject({}),
    args: z.record(z.string(), z.unknown()),
  });
  const names = [
    'data',
    'batch_size',
    'NAME',
    'open',
    'args',
    '__proto__',
    '__proto_',
    'constructor',
    'to_string',
    '',
    '0',
  ];
  const key = fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((parts) => parts.join('.'));
  const piece = fc.oneof(
    key,
    fc.constantFrom(...'[]{}"\'\\:,=#|?-\n ', ': ', '&a ', '*a', '!!set ', '<<', '1_0', '1e999', 'None'),
  );
  const text = fc.array(piece).map((pieces) => pieces.join(''));
  const entry = fc.tuple(key, text).map((sides) => sides.join('='));
  const configs = fc.oneof(fc.array(entry, { maxLength: 2 }), fc.dictionary(key, fc.anything({ key }), { maxKeys: 2 }));
  const before = Object.getOwnPropertyNames(Object.prototype);
  await fuzz(configs, 1000, (config) => nest('config', schema, overridesOf('config', config)));
  expect([Object.getOwnPropertyNames(Object.prototype), Object.keys(Object.prototype.toString)]).toEqual([before, []]);
});

it("the bridge's messages", async () => {
  const tagged = fc.tuple(fc.nat(14), fc.constantFrom(0, 1, 2, 4, 8, 2 ** 31, 2 ** 32 - 1)).map(([tag, size]) => {
    const bytes = Buffer.alloc(5, tag);
    bytes.writeUInt32LE(size, 1);
    return bytes;
  });
  await fuzz(fc.array(fc.oneof(tagged, tagged, fc.uint8Array({ maxLength: 8 }))), 1000, (pieces) => {
    const [header, body] = [Buffer.alloc(8), Buffer.concat(pieces)];
    header.writeInt32LE(body.length ^ 0x464e4348, header.writeUInt32LE(body.length));
    return new MessageReader().push(Buffer.concat([Buffer.from('\0finch bridge 1\0'), header, body]));
  });
});
