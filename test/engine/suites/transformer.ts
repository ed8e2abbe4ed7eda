import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { eagerProgram } from '#src/engine/eager.js';
import {
  attention,
  compile,
  createFrozen,
  type Frozen,
  gelu,
  layerNorm,
  linear,
  type Operands,
  rmsNorm,
  rotate,
  swiglu,
  type Tensor,
  tf,
  tokenLogProbs,
  valueAndGrads,
  withKernelThreads,
  writeRows,
} from '#src/engine/index.js';
import { type Data, LOGIT_ROW } from '#src/engine/instructions.js';
import type { Build, Program } from '#src/engine/program.js';
import { expectTightBounds, type Instruction } from '../bounds.js';
import { agree, floats, forAll, shapes, values, withGradients } from '../oracle.js';

type Arrays = Record<string, Data>;

const TOLERANCE = { absolute: 1e-4, relative: 1e-4 };
const precisions = fc.constantFrom<Frozen['precision']>('float32', 'bfloat16');
const lengths = fc.constantFrom(1, 2, 3, 5, 8, 9, 16, 17, 31, 32, 33, 70);

function frozen(rows: number, columns: number, precision: Frozen['precision'], seed: number): Frozen {
  const matrix = createFrozen(rows, columns, precision);
  const weights = values(rows * columns, seed, -2 / Math.sqrt(columns), 2 / Math.sqrt(columns));
  const halves = new Uint16Array(new Uint32Array(weights.buffer).map((bits) => bits >>> 16));
  writeRows(matrix, 0, precision === 'float32' ? weights : halves);
  return matrix;
}

function run(program: Program, arrays: Arrays): Arrays {
  const binding = program.bind(arrays);
  binding.run();
  return binding.outputs;
}

function agreeOn(build: Build, arrays: Arrays): void {
  const [actual, expected] = [compile(build), eagerProgram(build)].map((program) => run(program, arrays));
  for (const name in expected) {
    expect(expected[name].every(Number.isFinite), name).toBe(true);
    expect(actual[name], name).toBeAllClose(expected[name], TOLERANCE);
  }
}

/** f's result, and the gradients of a sum in which each element has a weight of its own. */
function differentiate(f: (...inputs: Tensor[]) => Tensor, inputs: Tensor[]): Record<string, Tensor> {
  const { aux, grads } = valueAndGrads((params) => {
    const y = f(...params);
    return { loss: tf.sum(tf.mul(y, floats(y.shape, 99))), aux: { y } };
  }, inputs);
  return { ...aux, ...Object.fromEntries(grads.map((gradient, i) => [`gradient${i}`, gradient])) };
}

const countOf = (operands: Operands) => operands.input('count', [], 'int32');

/** Rows of random values, with NaN in those that must not be read. */
function padded(rows: number, width: number, count: number, seed: number): Float32Array {
  return values(rows * width, seed).fill(Number.NaN, Math.max(0, count) * width);
}

const linearOf =
  (tokens: number, w: Frozen): Build =>
  (operands) =>
    differentiate(
      (x) => linear(x, operands.matrix('w', w), countOf(operands)),
      [operands.input('x', [tokens, w.columns])],
    );

const logProbsOf =
  (tokens: number, w: Frozen, gradient = true): Build =>
  (operands) => {
    const [targets, temperature] = [operands.input('targets', [tokens], 'int32'), operands.input('temperature', [])];
    const f = (x: Tensor) => tokenLogProbs(x, operands.matrix('w', w), targets, temperature, countOf(operands));
    const x = operands.input('x', [tokens, w.columns]);
    return gradient ? differentiate(f, [x]) : { y: f(x) };
  };

function matrixArrays(tokens: number, w: Frozen, count: number, seed: number): Arrays {
  return {
    w: w.data,
    x: padded(tokens, w.columns, count, seed),
    count: Int32Array.of(count),
    targets: Int32Array.from(values(tokens, seed, 0, w.rows)).fill(-7, Math.max(0, count)),
    temperature: Float32Array.of(0.7),
  };
}

interface Heads {
  heads: number;
  groups: number;
  size: number;
  window?: number;
}

const attentionOf =
  (tokens: number, slots: number, { heads, groups, size, window }: Heads, gradient = slots === 0): Build =>
  (operands) => {
    const cache = (name: string) => operands.weights(name, [slots, groups, size]);
    const past = slots > 0 ? { keys: cache('keys'), values: cache('values') } : undefined;
    const options = {
      parents: operands.input('parents', [slots + tokens], 'int32'),
      count: countOf(operands),
      past,
      window,
    };
    const [q, k, v] = ['q', 'k', 'v'].map((name, i) => operands.input(name, [tokens, i ? groups : heads, size]));
    const f = (...inputs: Tensor[]) => attention(inputs[0], inputs[1], inputs[2], options);
    return gradient ? differentiate(f, [q, k, v]) : { y: f(q, k, v) };
  };

/** Mostly chains, which now and then branch or start afresh. */
function forest(nodes: number, seed: number, branching = 0.3): Int32Array {
  const draws = values(2 * nodes, seed, 0, 1);
  return Int32Array.from(
    { length: nodes },
    (_, i) => (draws[i] < branching ? Math.floor(draws[nodes + i] * (i + 1)) : i) - 1,
  );
}

function attentionArrays(parents: Int32Array, count: number, { heads, groups, size }: Heads, seed: number) {
  const [q, k, v] = [heads, groups, groups].map((n, i) => padded(parents.length, n * size, count, seed + i));
  return { q, k, v, parents, count: Int32Array.of(count) };
}

/** The same tree with its first `slots` nodes in a cache: in reverse order, and each beside a stale slot. */
function withPast(arrays: ReturnType<typeof attentionArrays>, slots: number, { heads, groups, size }: Heads): Arrays {
  const width = groups * size;
  const moved = (node: number) => (node < 0 ? -1 : node < slots ? 2 * (slots - 1 - node) : node + slots);
  const parents = Int32Array.from(values(arrays.parents.length + slots, 5, -9, 99));
  arrays.parents.forEach((parent, node) => {
    parents[moved(node)] = moved(parent);
  });
  const [keys, cached] = [arrays.k, arrays.v].map((rows) => {
    const cache = new Float32Array(2 * slots * width).fill(Number.NaN);
    for (let i = 0; i < slots; i++) cache.set(rows.subarray(i * width, (i + 1) * width), moved(i) * width);
    return cache;
  });
  const [q, k, v] = [
    arrays.q.slice(slots * heads * size),
    arrays.k.slice(slots * width),
    arrays.v.slice(slots * width),
  ];
  return { q, k, v, keys, values: cached, parents, count: Int32Array.of(arrays.count[0] - slots) };
}

const headShapes = fc
  .tuple(fc.constantFrom(1, 2, 3, 4, 7), fc.constantFrom(1, 2, 3), fc.constantFrom(1, 6, 16, 20, 64, 70))
  .map(([sharing, groups, size]) => ({ heads: sharing * groups, groups, size }));

const bits = (array: Data) => Buffer.from(array.buffer, array.byteOffset, array.byteLength).toString('hex');

export function transformerSuite(rowsKeepBits: boolean): void {
  describe('transformer operations', () => {
    it('activations, norms and rotations agree with TF.js', () => {
      forAll(shapes(1, 3, 300), 12, (shape, seed) => {
        const [x, up] = [floats(shape, seed, -12, 12), floats(shape, seed + 1)];
        const [weight, bias] = [2, 3].map((i) => floats(shape.slice(-1), seed + i));
        const f = (x: Tensor, up: Tensor, weight: Tensor, bias: Tensor) => [
          gelu(x),
          swiglu(x, up),
          rmsNorm(x, weight, 0.01),
          layerNorm(x, weight, bias, 0.01),
        ];
        agree(withGradients(f), [x, up, weight, bias], TOLERANCE);
      });
      forAll(fc.tuple(lengths, fc.constantFrom(1, 3), lengths), 8, ([tokens, heads, half], seed) => {
        const angles = [1, 2].map((i) => floats([tokens, half], seed + i));
        agree(withGradients(rotate), [floats([tokens, heads, 2 * half], seed), ...angles]);
      });
    });

    it('a deep stack, whose cheap steps are computed again for the gradient, agrees with TF.js', () => {
      const layer = (x: Tensor, w: Tensor, weight: Tensor) => {
        const normed = rmsNorm(x, weight, 0.1);
        return tf.add(x, tf.matMul(swiglu(tf.matMul(normed, w), gelu(normed)), w));
      };
      const stack = (x: Tensor, w: Tensor, weight: Tensor) =>
        Array.from({ length: 12 }).reduce<Tensor>((y) => layer(y, w, weight), x);
      agree(withGradients(stack), [floats([3, 5], 1), floats([5, 5], 2, -0.3, 0.3), floats([5], 3)], TOLERANCE);
    });

    it('element-wise kernels and reductions keep their bits on several threads', () => {
      const program = compile((operands) => {
        const x = operands.input('x', [9, 20_001]);
        const tall = tf.reshape(x, [-1, 59]);
        const shifted = tf.sub(tall, tf.slice(tall, 0, 1));
        return { p: tf.softmax(x), best: tf.argMax(x, 1), shifted, normed: rmsNorm(tall, tf.ones([59]), 1e-5) };
      });
      const arrays = { x: values(9 * 20_001, 1) };
      const [alone, together] = [1, 3].map((threads) => withKernelThreads(threads, () => run(program, arrays)));
      for (const name in alone) expect(bits(together[name]) === bits(alone[name]), name).toBe(true);
    });

    it('argMax and argMin of a long row give the first of the best, and pass over NaN as TF.js does', () => {
      forAll(fc.tuple(fc.integer({ min: 60, max: 900 }), fc.constantFrom(3, 500)), 20, ([length, levels], seed) => {
        const x = values(4 * length, seed, -levels, levels).map((value, i) =>
          i % 97 === 5 ? Number.NaN : Math.round(value),
        );
        x[length] = Number.NaN;
        x[3 * length - 1] = Infinity;
        agree((rows) => [tf.argMax(rows, 1), tf.argMin(rows, 1)], [tf.tensor(x, [4, length])]);
      });
    });

    it('linear and tokenLogProbs agree with TF.js, and clamp their count', () => {
      const cases = fc.tuple(fc.integer({ min: 1, max: 20 }), lengths, lengths, precisions, fc.nat(4));
      forAll(cases, 25, ([tokens, rows, columns, precision, spare], seed) => {
        const w = frozen(rows, columns, precision, seed);
        const arrays = matrixArrays(tokens, w, tokens + 1 - spare, seed + 1);
        agreeOn(linearOf(tokens, w), arrays);
        agreeOn(logProbsOf(tokens, w), arrays);
      });
    });

    it.each([
      [2100, 35, 'bfloat16'],
      [35, 2100, 'float32'],
    ] as const)('a %i x %i matrix is taken in blocks', (rows, columns, precision) => {
      const w = frozen(rows, columns, precision, 1);
      for (const build of [linearOf(3, w), logProbsOf(3, w), logProbsOf(3, w, false)]) {
        agreeOn(build, matrixArrays(3, w, 3, 2));
      }
    });

    it('attention agrees with TF.js on trees, with and without a past', () => {
      forAll(fc.tuple(fc.integer({ min: 4, max: 20 }), fc.nat(2), headShapes), 12, ([tokens, spare, form], seed) => {
        const arrays = attentionArrays(forest(tokens, seed), tokens - spare, form, seed);
        agreeOn(attentionOf(tokens, 0, form), arrays);
        const slots = tokens >> 1;
        agreeOn(attentionOf(tokens - slots, 2 * slots, form), withPast(arrays, slots, form));
      });
      const form = { heads: 2, groups: 1, size: 5 };
      agreeOn(attentionOf(140, 0, form), attentionArrays(forest(140, 1, 0), 140, form, 1));
    });

    it('attention in a sliding window agrees with TF.js, and with full attention over the window alone', () => {
      forAll(fc.tuple(fc.integer({ min: 1, max: 6 }), headShapes), 6, ([window, shape], seed) => {
        const form = { ...shape, window };
        const arrays = attentionArrays(forest(16, seed, 0.15), 15, form, seed);
        agreeOn(attentionOf(16, 0, form), arrays);
        agreeOn(attentionOf(8, 16, form), withPast(arrays, 8, form));
      });
      const form = { heads: 1, groups: 1, size: 1 };
      const arrays = attentionArrays(forest(140, 1, 0), 140, form, 1);
      const { y } = run(compile(attentionOf(140, 0, { ...form, window: 130 }, false)), arrays);
      const cut = run(compile(attentionOf(140, 0, form, false)), { ...arrays, parents: arrays.parents.with(10, -1) });
      expect([y[139]]).toBeAllClose([cut.y[139]], { absolute: 1e-6, relative: 1e-6 });
    });

    it('attention follows a chain that is longer than its workspace', () => {
      const [slots, form] = [70_000, { heads: 1, groups: 1, size: 1 }];
      const { q, k, v, parents } = attentionArrays(forest(slots + 1, 1, 0), slots + 1, form, 1);
      // A trend, so that leaving out any stretch would show.
      for (let i = 0; i <= slots; i++) v[i] += i / 1000;
      const past = { keys: k.slice(0, slots), values: v.slice(0, slots) };
      const arrays = { q: q.slice(slots), k: k.slice(slots), v: v.slice(slots), parents, count: Int32Array.of(1) };
      const weights = Array.from(k, (key) => Math.exp(key * q[slots]));
      const expected = weights.reduce((sum, w, i) => sum + w * v[i], 0) / weights.reduce((sum, w) => sum + w);
      expect(run(compile(attentionOf(1, slots, form)), { ...arrays, ...past }).y).toBeAllClose([expected], TOLERANCE);
    });

    if (rowsKeepBits)
      it('gives a token the same bits whether its ancestors are past or new', () => {
        const form = { heads: 4, groups: 2, size: 20 };
        const arrays = attentionArrays(forest(300, 3, 0.003), 300, form, 3);
        const { y } = run(compile(attentionOf(300, 0, form)), arrays);
        for (const slots of [130, 299]) {
          const cached = run(compile(attentionOf(300 - slots, 2 * slots, form)), withPast(arrays, slots, form));
          expect(bits(cached.y)).toBe(bits(y.subarray(slots * 80)));
        }
      });

    it('gives a row the same bits with any padding and on any number of threads', () => {
      const w = frozen(1100, 150, 'bfloat16', 4);
      const form = { heads: 6, groups: 2, size: 64 };
      const cases: [(tokens: number) => Build, (tokens: number, count: number) => Arrays][] = [
        [(tokens) => linearOf(tokens, w), (tokens, count) => matrixArrays(tokens, w, count, 5)],
        [(tokens) => logProbsOf(tokens, w), (tokens, count) => matrixArrays(tokens, w, count, 5)],
        [
          (tokens) => attentionOf(tokens, 0, form),
          (tokens, count) => attentionArrays(forest(tokens, 6, 0), count, form, 6),
        ],
      ];
      for (const [buildFor, arraysFor] of cases) {
        const roomy = compile(buildFor(80));
        const all = run(roomy, arraysFor(80, 80));
        for (const count of [1, 11, 75]) {
          const exact = run(compile(buildFor(count)), arraysFor(count, count));
          const threaded = withKernelThreads(3, () => run(roomy, arraysFor(80, count)));
          for (const name in exact)
            expect(bits(threaded[name].subarray(0, exact[name].length))).toBe(bits(exact[name]));
          expect(bits(all.y.subarray(0, exact.y.length))).toBe(bits(exact.y));
        }
      }
    });

    it('accepts an instruction only if each of its arrays is large enough', () => {
      const instructions: Instruction[] = [
        ['linear', 0, [2, 33, 3, 0], [66, 6, 192, 1]],
        ['linear', 1, [2, 33, 3, 1], [6, 66, 96, 1]],
        ['logProbs', 0, [2, 33, 3, 1], [2, 2 * LOGIT_ROW, 6, 96, 2, 1, 1]],
        ['logProbs', 0, [2, 33, 3, 1], [2, 2 * LOGIT_ROW, 6, 6, 96, 2, 1, 1]],
        ['norm', 0, [2, 3, 0], [6, 6, 3]],
        ['norm', 1, [2, 3, 0], [6, 6, 3, 3]],
        ['normGrad', 0, [2, 3, 0], [6, 6, 3, 6]],
        ['rotate', 0, [2, 3, 5], [60, 60, 10, 10]],
        ['attention', 0, [2, 6, 3, 5, 17, 0], [60, 24, 514, 60, 30, 30, 19, 1, 255, 255]],
        ['attentionGrad', 0, [2, 6, 3, 5, 0, 4], [60, 60, 240, 60, 30, 30, 2, 1, 60, 24, 60]],
      ];
      for (const instruction of instructions) expectTightBounds(instruction, [1]);
    });

    it('refuses bad targets, bad parents and cycles', () => {
      const w = frozen(5, 3, 'float32', 1);
      for (const target of [-1, 5]) {
        const arrays = { ...matrixArrays(1, w, 1, 1), targets: Int32Array.of(target) };
        expect(() => run(compile(logProbsOf(1, w)), arrays)).toThrow(/bad target/);
      }
      const program = compile(attentionOf(2, 2, { heads: 1, groups: 1, size: 1 }));
      const [q, k, v, keys, cached] = [1, 2, 3, 4, 5].map((seed) => values(2, seed));
      const attend = (parents: number[]) => () =>
        run(program, { q, k, v, keys, values: cached, parents: Int32Array.from(parents), count: Int32Array.of(2) });
      expect(attend([1, -1, 0, 2])).not.toThrow();
      for (const parents of [
        [1, 0, 0, 2],
        [0, -1, 0, 2],
        [2, -1, -1, 0],
        [-1, -1, 3, -1],
        [-1, -1, 2, -1],
        [-1, -1, -2, -1],
        [2 ** 31 - 1, -1, 0, -1],
      ]) {
        expect(attend(parents), `${parents}`).toThrow(/bad target or parent/);
      }
    });
  });
}
