import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { eagerProgram } from '#src/engine/eager.js';
import { adamUpdate, compile, type Operands, type Tensor, tf, valueAndGrads } from '#src/engine/index.js';
import { kernels } from '#src/engine/kernels.js';
import { forAll, values } from '../oracle.js';

type Build = (operands: Operands) => Record<string, Tensor>;

/** Runs a program a few times, compiled and eagerly, and compares its outputs and its states. */
function agreeOverRuns(build: Build, arrays: Record<string, Float32Array>, runs = 2): void {
  const [actual, expected] = [compile(build), eagerProgram(build)].map((program) => {
    const own = structuredClone(arrays);
    const binding = program.bind(own);
    for (let i = 0; i < runs; i++) binding.run();
    return { ...own, ...binding.outputs };
  });
  for (const name in expected) expect(actual[name]).toBeAllClose(expected[name], { absolute: 1e-4, relative: 1e-4 });
}

/** Each maps two [6, 6] tensors to another. */
const STEPS: ((a: Tensor, b: Tensor) => Tensor)[] = [
  (a) => tf.tanh(a),
  (a) => tf.transpose(a),
  (a) => tf.reverse(a, 0),
  (a, b) => tf.sub(a, b),
  (a, b) => tf.maximum(a, tf.slice(b, [0, 0], [1, 1])),
  (a, b) => tf.add(a, tf.slice(b, 1, 1)),
  (a, b) => tf.sin(tf.matMul(a, b)),
  (a, b) => tf.concat([tf.neg(tf.slice(a, 3)), tf.abs(tf.slice(b, 0, 3))]),
  (a, b) => tf.slice(tf.concat([a, b]), 2, 6),
  (a) => tf.onesLike(a),
];

function adam(operands: Operands, grads: Tensor, maxNorm: number): Tensor {
  const [params, m, v] = ['params', 'm', 'v'].map((name) => operands.state(name, grads.shape));
  const [lr, beta1, beta2, epsilon, correction1, correction2] = tf.unstack(operands.input('settings', [6]));
  const settings = { lr, beta1, beta2, epsilon, correction1, correction2, maxNorm: tf.scalar(maxNorm) };
  const next = adamUpdate({ params, grads, m, v, ...settings });
  for (const name of ['params', 'm', 'v'] as const) operands.update(name, next[name]);
  return next.gradNorm;
}

function adamArrays(size: number) {
  const settings = Float32Array.of(0.05, 0.9, 0.99, 1e-3, 0.3, 0.2);
  return { params: values(size, 1), m: values(size, 2), v: values(size, 3, 0.1, 1), settings };
}

export function programSuite(): void {
  describe('programs', () => {
    it('any graph of reads, updates and outputs sees only the old states', () => {
      const steps = fc.array(fc.tuple(fc.nat(STEPS.length - 1), fc.nat(99), fc.nat(99)), { maxLength: 9 });
      const ends = fc.array(fc.nat(99), { minLength: 4, maxLength: 4 });
      forAll(fc.tuple(steps, ends), 250, ([graph, [p, q, r, s]], seed) => {
        const build: Build = (operands) => {
          const pool = [operands.state('a', [6, 6]), operands.state('b', [6, 6]), operands.input('x', [6, 6])];
          const at = (i: number) => pool[i % pool.length];
          for (const [step, i, j] of graph) pool.push(STEPS[step](at(i), at(j)));
          operands.update('a', at(p));
          operands.update('b', at(q));
          return { first: at(r), second: at(s) };
        };
        agreeOverRuns(build, { a: values(36, seed), b: values(36, seed + 1), x: values(36, seed + 2) });
      });
    });

    it('Adam, clipped and not', () => {
      forAll(
        fc.tuple(fc.integer({ min: 1, max: 150 }), fc.constantFrom(0.5, Infinity)),
        12,
        ([size, maxNorm], seed) => {
          const build: Build = (operands) => ({ norm: adam(operands, operands.input('g', [size]), maxNorm) });
          agreeOverRuns(build, { ...adamArrays(size), g: values(size, seed) });
        },
      );
    });

    it('one NaN in the gradient reaches every parameter', () => {
      const arrays = { ...adamArrays(21), g: values(21, 1).fill(NaN, 20) };
      compile((operands) => ({ norm: adam(operands, operands.input('g', [21]), Infinity) }))
        .bind(arrays)
        .run();
      expect(arrays.params).toBeAllClose(new Array(21).fill(NaN));
    });

    it('trains a network over one flat array, with a target that follows its old parameters', () => {
      const shapes = [[4, 19], [19], [19, 2], [2]];
      const sizes = shapes.map((shape) => tf.util.sizeFromShape(shape));
      const build: Build = (operands) => {
        const flat = operands.state('params', [135]);
        const layers = tf.split(flat, sizes).map((piece, i) => tf.reshape(piece, shapes[i]));
        const { loss, grads } = valueAndGrads(([w1, b1, w2, b2]) => {
          const hidden = tf.relu(tf.add(tf.matMul(operands.input('x', [9, 4]), w1), b1));
          return { loss: tf.mean(tf.square(tf.add(tf.matMul(hidden, w2), b2))) };
        }, layers);
        const norm = adam(operands, tf.concat(grads.map((grad) => tf.reshape(grad, [-1]))), 1);
        const target = operands.state('target', [135]);
        operands.update('target', tf.add(target, tf.mul(tf.sub(flat, target), 0.3)));
        return { loss, norm };
      };
      agreeOverRuns(build, { ...adamArrays(135), target: values(135, 5), x: values(36, 6) }, 4);
    });

    it('bindings share the arena and nothing else, and stay inside their views', () => {
      const program = (size: number) =>
        compile((operands) => {
          const total = operands.state('total', [size]);
          operands.update('total', tf.add(total, tf.square(tf.neg(operands.weights('w', [size])))));
          return { sum: tf.sum(tf.abs(total)) };
        });
      const memory = new Float32Array(new SharedArrayBuffer(4 * 12));
      const small = program(3);
      const first = small.bind({ total: memory.subarray(1, 4), w: memory.subarray(9).fill(2) });
      const second = small.bind({ total: memory.subarray(5, 8), w: Float32Array.of(1, 2, 3) });
      const { sum } = first.outputs;
      first.run();
      second.run();
      // Large enough to move the arena, and to grow WebAssembly's memory.
      program(1e6)
        .bind({ total: new Float32Array(1e6), w: new Float32Array(1e6).fill(7) })
        .run();
      memory[9] = 1;
      first.run();
      expect([...memory]).toEqual([0, 5, 8, 8, 0, 1, 4, 9, 0, 1, 2, 2]);
      expect([sum[0], second.outputs.sum[0]]).toEqual([12, 0]);
    });

    it('refuses to run on a buffer that was detached or shrunk', () => {
      const program = compile((operands) => ({ y: tf.exp(operands.input('x', [4])) }));
      for (const victim of ['x', 'y']) {
        const x = new Float32Array(4);
        const binding = program.bind({ x });
        const buffer = (victim === 'x' ? x : binding.outputs.y).buffer as ArrayBuffer;
        structuredClone(buffer, { transfer: [buffer] });
        expect(binding.run).toThrow(`"${victim}" was detached or resized`);
      }
      const resizable = Reflect.construct(ArrayBuffer, [16, { maxByteLength: 64 }]);
      const binding = program.bind({ x: new Float32Array(resizable) });
      binding.run();
      resizable.resize(8);
      expect(binding.run).toThrow('"x" was detached or resized');
    });

    it('accepts only plans that stay inside their slots', () => {
      // Copies four elements, backwards, from the constants to a bound array.
      const plan = [20, 3, 0, 4, 4, 4, 4, 4, 0, 0, 2, 4, 2, 0, 1, 3, 1, 4, 1, -1];
      const check = (words: number[]) => kernels().check(Int32Array.from(words));
      expect(check(plan)).toBe(0);
      const faults = {
        0: 21,
        1: 99,
        4: 3,
        7: 1,
        8: 77,
        10: 9,
        11: 5,
        12: 3,
        13: 1,
        15: 2,
        16: 2,
        17: 5,
        18: 2 ** 31 - 1,
        19: 1,
      };
      for (const [at, word] of Object.entries(faults)) expect(check(plan.with(Number(at), word)), at).not.toBe(0);
      for (let length = 0; length < 20; length++) {
        if (length !== 8) expect(check(plan.with(0, length).slice(0, length))).not.toBe(0);
      }
    });

    it('keeps memory flat while bindings and programs are dropped in one synchronous loop', () => {
      const x = new Float32Array(250_000).fill(1);
      function churn(): number {
        for (let i = 0; i < 300; i++) {
          const program = compile((operands) => ({ y: tf.neg(tf.add(operands.input('x', [x.length]), i)) }));
          program.bind({ x }).run();
        }
        return process.memoryUsage().rss;
      }
      const before = churn();
      // Keeping the outputs alone would take 300 MB.
      expect(churn() - before).toBeLessThan(100e6);
    });
  });
}
