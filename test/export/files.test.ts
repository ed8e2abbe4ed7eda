import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Command } from 'commander';
import { Box, Dict, Discrete, exportPolicy, PPO, SFT, tf } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { UsageError } from '#cli/exit.js';
import { addExport } from '#cli/export.js';
import reinforce from '../modules/reinforce.js';
import { captureWarnings, moduleUrl, ROOT, runNode, scratch } from '../support/helpers.js';
import { tinyModel, trainedAgent } from '../support/llm.js';
import { AGENTS, agentComputing, agentOf } from './cases.js';

const model = await tinyModel();

describe('exportPolicy', () => {
  it('names the files that it writes, and leaves the agent and TF.js as they were', async () => {
    const [folder, agent] = [join(scratch(), 'new'), await AGENTS['PPO, recurrent']()];
    const before = [structuredClone(agent.state), tf.memory().numTensors];
    const { files } = await exportPolicy(agent, { path: pathToFileURL(join(folder, 'a.mjs')) });
    expect(files).toEqual([join(folder, 'a.mjs'), join(folder, 'a.d.mts')]);
    await exportPolicy(agent, { format: 'onnx', path: join(folder, 'a.onnx') });
    expect(readdirSync(folder).sort()).toEqual(['a.d.mts', 'a.mjs', 'a.onnx']);
    expect([agent.state, tf.memory().numTensors]).toEqual(before);
  });

  it('refuses bad arguments, and writes nothing', async () => {
    const [folder, agent] = [scratch(), await AGENTS.PPO()];
    const path = join(folder, 'a.onnx');
    const diverged = agent.clone();
    diverged.state.networks.actor.weights[3] = NaN;
    const dotted = new Dict({ 'a.b': new Discrete(2), a: new Dict({ b: new Discrete(2) }) });
    for (const [given, options, message] of [
      [agent, { path, format: 'js' }, 'path must end with .js or .mjs for the format js'],
      [agent, { path: join(folder, 'a.cjs') }, 'path must end with .onnx, .js or .mjs'],
      [agent, { path, format: 'tflite' }, "format must be one of 'onnx', 'js'"],
      [agent, { path, fromat: 'js' }, 'Did you mean "format"?'],
      ['elite.safetensors', { path }, 'expected an agent'],
      [trainedAgent(SFT, model), { path }, /PEFT adapter.*agent\.merge/],
      [diverged, { path }, 'actor network are not finite'],
      [await agentOf(PPO, dotted, new Discrete(2)), { path }, "two inputs would be named 'observation.a.b'"],
    ])
      await expect(exportPolicy(given, options)).rejects.toThrow(message);
    expect(readdirSync(folder)).toEqual([]);
  });

  it('never replaces an agent file, whatever its name, and writes no module without its types', async () => {
    const [folder, agent] = [scratch(), await AGENTS.PPO()];
    await agent.save(join(folder, 'agent.onnx'));
    symlinkSync(join(folder, 'agent.onnx'), join(folder, 'link.d.ts'));
    for (const name of ['agent.onnx', 'link.js'])
      await expect(exportPolicy(agent, { path: join(folder, name) })).rejects.toThrow('holds an agent');
    expect(readdirSync(folder).sort()).toEqual(['agent.onnx', 'link.d.ts']);
  });

  const square = (x) => tf.reshape(x, [1, 2, 2, 1]);
  const segments = (x) => tf.unsortedSegmentSum(tf.reshape(x, [4]), [1, 0, 3, 2], 4);
  it.each([
    ['the kernel Asinh', (x) => tf.asinh(x)],
    ['the kernel UnsortedSegmentSum', segments],
    ['noise even when deterministic is true', (x, { noise }) => tf.add(x, noise.normal(x.shape))],
    ['filter depends on the observation', (x) => tf.conv2d(square(x), tf.reshape(x, [2, 2, 1, 1]), 1, 'same')],
    ['the integer 16777217', (x) => tf.mod(tf.cast(x, 'int32'), tf.scalar(2 ** 24 + 1, 'int32'))],
  ])('says what it cannot export: %s', async (reason, f) => {
    captureWarnings();
    const agent = await agentComputing(f, 4, 4);
    expect(agent.act([1, 2, 3, 4])).toHaveLength(4);
    await expect(exportPolicy(agent, { path: join(scratch(), 'a.js') })).rejects.toThrow(reason);
  });

  it('does not mind what the action does not depend on', async () => {
    const agent = await agentComputing((x, { noise }) => [segments(tf.add(x, noise.normal([4]))), tf.neg(x)][1], 4, 4);
    const cwd = scratch();
    await exportPolicy(agent, { path: join(cwd, 'a.mjs') });
    const { stdout } = await runNode(
      ['-e', "import('./a.mjs').then(({ act }) => console.log(act([1, 2, 3, 4]).join()))"],
      { cwd },
    );
    expect(stdout).toBe('-1,-2,-3,-4\n');
  });
});

describe('finch export', () => {
  function errorOf(...args) {
    const program = new Command();
    addExport(program);
    return program.parseAsync(['export', ...args], { from: 'user' }).catch((error) => error);
  }

  it("exports a run folder's elite, with the user's code only when it is named", async () => {
    const folder = scratch();
    const network = { module: moduleUrl('network.js'), options: { width: 5 } };
    const agent = await agentOf(reinforce(), new Box({ low: 0, high: 1, shape: [2] }), new Discrete(3), { network });
    await agent.save(join(folder, 'run/elite.safetensors'));
    await exportPolicy(agent, { path: join(folder, 'expected.onnx') });
    const own = [
      '--algorithm',
      join(ROOT, 'test/modules/reinforce.js#default'),
      '--network',
      join(ROOT, 'test/modules/network.js'),
    ];
    const unaided = await errorOf(join(folder, 'run/elite.safetensors'), '--out', join(folder, 'a.js'));
    expect(unaided.message).toContain('Supply it: --algorithm MODULE');
    const args = ['run', '--format', 'onnx', '--out', 'a.onnx', ...own, '--network-options', '{"width":5}'];
    const whole = await runNode([join(ROOT, 'dist/cli/main.js'), 'export', ...args], { cwd: folder });
    expect(whole).toMatchObject({ status: 0, stdout: '', stderr: 'finch: wrote a.onnx\n' });
    expect(readFileSync(join(folder, 'a.onnx'))).toEqual(readFileSync(join(folder, 'expected.onnx')));
  });

  it('tells bad usage from a bad file, and writes nothing', async () => {
    const folder = scratch();
    mkdirSync(join(folder, 'adapter'));
    for (const name of ['adapter/adapter_config.json', 'own.js']) writeFileSync(join(folder, name), '{}');
    const [own, out] = [join(folder, 'own.js'), join(folder, 'a.js')];
    for (const [isUsage, message, ...args] of [
      [true, 'no agent or run folder at', out, '--out', out],
      [true, 'holds no elite', folder, '--out', out],
      [true, 'PEFT adapter', join(folder, 'adapter'), '--out', out],
      [true, '--network-options needs --network', own, '--out', out, '--network-options', '{}'],
      [true, '--network-options must be JSON', own, '--out', out, '--network', own, '--network-options', '{'],
      [true, '--algorithm: there is no module file', own, '--out', out, '--algorithm', out],
      [true, '--out would replace the module', own, '--out', own, '--network', own],
      [true, '--out must end with .onnx', own, '--out', out, '--format', 'onnx'],
      [false, 'own.js', own, '--out', out],
    ]) {
      const error = await errorOf(...args);
      expect([error instanceof UsageError, error.message]).toEqual([isUsage, expect.stringContaining(message)]);
    }
    expect(readdirSync(folder).sort()).toEqual(['adapter', 'own.js']);
  });
});
