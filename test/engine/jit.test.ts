import { createRequire } from 'node:module';
import * as imported from '@tensorflow/tfjs-core';
import { beforeEach, describe, expect, it } from 'vitest';
import { redirectWarnings } from '#src/core/warn.js';
import { clip, compile, jit, type Operands, type Tensor, tf } from '#src/engine/index.js';
import { agree, floats } from './oracle.js';

let warnings: string[] = [];
redirectWarnings((message) => warnings.push(message));
beforeEach(() => {
  warnings = [];
});

describe('jit', () => {
  it('takes and returns nested values, and traces once per shape and static argument', () => {
    let traces = 0;
    const f = jit(({ xs }: { xs: Tensor[] }, scale: number) => {
      traces++;
      return { total: tf.mul(tf.addN(xs), scale), rest: [xs[0], 'text'] as const };
    });
    const call = (values: number[], scale: number) => f({ xs: [tf.tensor(values), tf.tensor(values)] }, scale);
    expect(call([1, 2], 2).total.arraySync()).toEqual([4, 8]);
    const { total, rest } = call([3, 4], 2);
    expect([total.arraySync(), rest[0].arraySync(), rest[1], traces]).toEqual([[12, 16], [3, 4], 'text', 1]);
    expect([call([3, 4], 1).total.arraySync(), call([3], 1).total.arraySync(), traces]).toEqual([[6, 8], [6], 3]);
    for (let scale = 3; scale < 40; scale++) call([1], scale);
    traces = 0;
    call([1, 2], 2);
    expect(traces).toBe(1);
  });

  it("leaves the user's backend and tensors as they were, even when it throws", async () => {
    const { MathBackendCPU } = createRequire(import.meta.url)('@tensorflow/tfjs-backend-cpu');
    const backend = Object.assign(new MathBackendCPU(), { firstUse: false });
    tf.registerBackend('mine', () => backend, -1);
    await tf.setBackend('mine');
    try {
      const [x, closedOver] = [tf.tensor([1, 2]), tf.tensor([10, 20])];
      const before = tf.memory().numTensors;
      const y = jit((a: Tensor) => tf.grad((b) => tf.sum(tf.mul(b, tf.mul(b, closedOver))))(a))(x);
      expect(() => jit((a: Tensor) => tf.matMul(a, a))(x)).toThrow('needs matrices');
      compile((operands) => ({ y: tf.asin(operands.input('x', [1])) }))
        .bind({ x: Float32Array.of(0) })
        .run();
      expect([tf.getBackend(), tf.memory().numTensors, backend.numDataIds()]).toEqual(['mine', before + 1, 3]);
      expect([y.arraySync(), closedOver.arraySync()]).toEqual([
        [20, 80],
        [10, 20],
      ]);
    } finally {
      await tf.setBackend('cpu');
    }
  });

  it('works inside tidy, inside another jit and under a gradient tape', () => {
    const cube = jit((x: Tensor) => tf.mul(x, tf.square(x)));
    const x = tf.tensor([1, 2]);
    const before = tf.memory().numTensors;
    tf.tidy(() => {
      const slope = tf.grad((y) => tf.sum(cube(y)));
      expect(cube(x).arraySync()).toEqual([1, 8]);
      expect(slope(x).arraySync()).toEqual([3, 12]);
      expect(jit(slope)(x).arraySync()).toEqual([3, 12]);
    });
    expect(tf.memory().numTensors).toBe(before);
  });

  it('reads variables afresh, and refuses to change them', () => {
    const w = tf.variable(tf.scalar(2));
    const f = jit((x: Tensor) => [tf.mul(x, w), tf.variableGrads(() => tf.mul(x, tf.square(w)), [w]).grads[w.name]]);
    const call = () => f(tf.scalar(3)).map((y) => y.arraySync());
    expect(call()).toEqual([6, 12]);
    w.assign(tf.scalar(5));
    expect(call()).toEqual([15, 30]);
    expect(() => jit(() => w.assign(tf.scalar(0)))()).toThrow("can't create, assign");
    expect(() => jit(() => tf.variable(tf.scalar(0)))()).toThrow("can't create, assign");
    expect(() => jit(() => tf.scalar(w.dataSync()[0]))()).toThrow("can't be read");
    expect(() => compile(() => ({ y: tf.neg(w) }))).toThrow("can't close over");
    expect(w.arraySync()).toBe(5);
  });

  it('compiles a model made of layers', () => {
    const { layers, sequential } = createRequire(import.meta.url)('@tensorflow/tfjs-layers');
    const dense = layers.dense({ units: 5, inputShape: [3], activation: 'relu' });
    const model = sequential({ layers: [dense, layers.layerNormalization()] });
    agree((x) => model.apply(x), [floats([4, 3], 1)], { absolute: 1e-4, relative: 1e-4 });
    expect(warnings).toEqual([]);
  });

  it.each<[string, (x: Tensor) => unknown, RegExp]>([
    ['randomNormal', () => imported.randomNormal([2]), /tf.randomNormal can't.*pass it in/],
    ['randomUniform', () => tf.randomUniform([2], 0, 1, 'float32', 7), /tf.randomUniform can't/],
    ['truncatedNormal', () => tf.truncatedNormal([2]), /tf.truncatedNormal can't/],
    ['dropout', (x) => imported.dropout(x, 0.5), /tf.dropout can't/],
    ['multinomial', (x) => tf.multinomial(x as never, 1), /tf.multinomial can't/],
    ['traced bounds', (x) => imported.clipByValue(x, tf.min(x) as never, tf.max(x) as never), /Use clip\(/],
    ['constant bounds', (x) => tf.clipByValue(x, tf.scalar(0) as never, tf.scalar(1) as never), /Use clip\(/],
    ['reading', (x) => tf.exp(x).dataSync(), /can't be read/],
    ['an async function', async (x) => await x.data(), /can't be async/],
    ['a slice out of bounds', (x) => tf.slice(x, 1, 2), /overflow/],
  ])('refuses %s', (_, f, message) => {
    expect(() => jit(f)(tf.tensor([1, 2]))).toThrow(message);
  });

  it('refuses an argument whose contents it could not follow', () => {
    expect(() => jit((x: Float32Array) => tf.tensor(x))(new Float32Array(1))).toThrow("can't take a Float32Array");
  });

  it('runs eagerly, with one warning, what it has no kernel for', () => {
    const f = jit((x: Tensor) => tf.neg(tf.atan(x)));
    const inputs = [tf.tensor([1]), tf.tensor([1, 0])];
    const before = tf.memory().numTensors;
    expect(inputs.flatMap((x) => [...f(x).dataSync()])).toBeAllClose([-Math.PI / 4, -Math.PI / 4, 0]);
    expect(tf.memory().numTensors).toBe(before + 2);
    expect(warnings).toEqual([expect.stringMatching(/kernel Atan.*eagerly/)]);
  });
});

describe('compile', () => {
  const build = (operands: Operands) => {
    operands.weights('unused', [3]);
    const x = operands.state('x', [2]);
    operands.update('x', clip(tf.add(x, operands.input('step', [], 'int32')), 0, 9));
    return { positive: tf.logicalAnd(tf.greater(x, 0), operands.input('mask', [2], 'bool')) };
  };
  const arrays = () => ({ x: new Float32Array(2), step: Int32Array.of(2), mask: Uint8Array.of(255, 0) });

  it('describes its operands and outputs, and needs only those that it uses', () => {
    const program = compile(build);
    expect(Object.fromEntries(program.operands)).toEqual({
      unused: { kind: 'weights', shape: [3], dtype: 'float32', used: false },
      x: { kind: 'state', shape: [2], dtype: 'float32', used: true },
      step: { kind: 'input', shape: [], dtype: 'int32', used: true },
      mask: { kind: 'input', shape: [2], dtype: 'bool', used: true },
    });
    expect([...program.outputs]).toEqual([['positive', { shape: [2], dtype: 'bool' }]]);
    const given = { ...arrays(), extra: new Float32Array(1) };
    const binding = program.bind(given);
    binding.run();
    binding.run();
    expect([given.x, binding.outputs.positive]).toEqual([Float32Array.of(4, 4), Uint8Array.of(1, 0)]);
  });

  it('names the array that does not fit', () => {
    const bind = (changes: object) => () => compile(build).bind({ ...arrays(), ...changes });
    expect(bind({ x: undefined })).toThrow('No array is bound to the state "x"');
    expect(bind({ step: new Float32Array(1) })).toThrow('"step" needs an array of the type Int32Array');
    expect(bind({ x: new Float32Array(3) })).toThrow('needs 2 values, not 3');
    const x = new Float32Array(2);
    expect(bind({ x, step: new Int32Array(x.buffer, 4) })).toThrow('can\'t share memory with "step"');
  });

  it.each<[(operands: Operands) => unknown, string]>([
    [(o) => [o.input('x', [1]), o.input('x', [2])], 'declared both'],
    [(o) => o.input('x', [-1]), "can't be float32 [-1]"],
    [(o) => o.input('x', [2 ** 16, 2 ** 16]), 'at most 2^31 - 1 elements'],
    [(o) => o.update('x', o.weights('x', [1])), 'not declared as a state'],
    [(o) => o.update('x', tf.sum(o.state('x', [2]))), 'is float32 [2], not float32 []'],
    [(o) => [1, 2].map(() => o.update('x', o.state('x', [1]))), 'updated twice'],
  ])('refuses a wrong declaration (%#)', (declare, message) => {
    const wrong = (operands: Operands) => {
      declare(operands);
      return {};
    };
    expect(() => compile(wrong)).toThrow(message);
  });

  it('falls back to an eager program with the same behaviour', () => {
    const before = tf.memory().numTensors;
    const program = compile((operands) => {
      const [a, b] = [operands.state('a', [1]), operands.state('b', [1])];
      operands.update('a', b);
      operands.update('b', a);
      return { angle: tf.atan2(a, b) };
    });
    const states = { a: Float32Array.of(1), b: Float32Array.of(0) };
    const binding = program.bind(states);
    binding.run();
    expect([...states.a, ...states.b, ...binding.outputs.angle]).toBeAllClose([0, 1, Math.PI / 2]);
    expect(warnings).toEqual([expect.stringContaining('Atan2')]);
    expect(tf.memory().numTensors).toBe(before);
  });
});
