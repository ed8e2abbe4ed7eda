// Compares the driver's primitives and every CUDA kernel with the CPU, and prints a line of JSON for each case.
// Usage: kernels.ts small|large [PATTERN [SOURCE]], where SOURCE is a file to compile in place of the kernels.
import { readFileSync } from 'node:fs';
import { Random, tf } from 'finch-rl';
import { KERNELS } from '#src/engine/cuda/kernels.js';
import * as engine from '#src/engine/index.js';
import { MAP_KINDS } from '#src/engine/instructions.js';
import { chooseToken } from '#src/llm/sampling.js';
import { openCuda } from '#src/node/gpu/cuda/open.js';

const [scale, pattern = '', sourceFile] = process.argv.slice(2);
const sized = (small, large) => (scale === 'small' ? small : large);
const gpu = await openCuda(sourceFile && readFileSync(sourceFile, 'utf8'));
const { driver, options } = gpu.stream;
const device = gpu.createDevice();
const random = new Random(1);
const floats = (length, low = -2, high = 2) => new Float32Array(length).map(() => random.uniform(low, high));
const ints = (length, below) => new Int32Array(length).map(() => random.integer(below));

const used = new Set();
const issue = driver.issue.bind(driver);
driver.issue = (command, ...rest) => {
  const { kernel, params } = command;
  used.add(kernel ?? `cuBLAS ${command.isBfloat16 ? 'bfloat16' : command.batch > 1 ? 'batched' : 'float32'}`);
  for (let link = 0; kernel === 'chain' && link < params[1]; link++) used.add(MAP_KINDS[params[2 + 4 * link]]);
  issue(command, ...rest);
};

/** ‖actual − expected‖ / ‖expected‖. A NaN makes it infinite. */
function relativeError(actual, expected) {
  let [errors, squares] = [0, 1e-30];
  for (let i = 0; i < expected.length; i++) {
    errors += (actual[i] - expected[i]) ** 2;
    squares += expected[i] ** 2;
  }
  return Number.isNaN(errors) ? Infinity : Math.sqrt(errors / squares);
}

/** The largest error of a program's results over three runs on fresh inputs: plain, captured and replayed. */
function errorOf(build, given = {}) {
  const programs = [engine.compile(build, device.target()), engine.compile(build)];
  let worst = 0;
  for (let run = 0; run < 3; run++) {
    const arrays = Object.fromEntries(
      [...programs[0].operands].map(([name, { shape, dtype }]) => {
        const length = tf.util.sizeFromShape(shape);
        const draw = { float32: floats, int32: (n) => ints(n, 7), bool: (n) => Uint8Array.from(ints(n, 2)) }[dtype];
        return [name, given[name] ?? draw(length)];
      }),
    );
    const states = [...programs[0].operands].flatMap(([name, { kind }]) => (kind === 'state' ? name : []));
    const [actual, expected] = programs.map((program) => {
      const own = Object.fromEntries(states.map((name) => [name, arrays[name].slice()]));
      const binding = program.bind({ ...arrays, ...own });
      binding.run();
      return { ...own, ...binding.outputs };
    });
    for (const name in expected) worst = Math.max(worst, relativeError(actual[name], expected[name]));
  }
  return worst;
}

/** A program of f's results on inputs of these shapes, and of their gradients. */
const withGradients = (shapes, f) => (operands) => {
  const inputs = shapes.map((shape, i) => operands.input(`x${i}`, shape));
  const { aux, grads } = engine.valueAndGrads((params) => {
    const results = [f(operands, ...params)].flat();
    const weighted = results.map((y, i) => tf.sum(tf.mul(y, operands.input(`dy${i}`, y.shape))));
    return { loss: tf.addN(weighted), aux: { ...results } };
  }, inputs);
  return { ...aux, ...Object.fromEntries(grads.map((gradient, i) => [`dx${i}`, gradient])) };
};

function frozen(rows, columns, precision) {
  const matrix = engine.createFrozen(rows, columns, precision);
  const weights = floats(rows * columns, -2 / Math.sqrt(columns), 2 / Math.sqrt(columns));
  const halves = new Uint16Array(new Uint32Array(weights.buffer).map((bits) => bits >>> 16));
  engine.writeRows(matrix, 0, precision === 'float32' ? weights : halves);
  return matrix;
}

const countOf = (operands) => operands.input('count', [], 'int32');
const [ROWS, COLUMNS] = sized([37, 70], [1031, 517]);

function frozenCase(precision) {
  const [tokens, vocabulary, width] = sized([5, 8300, 12], [200, 20_011, 896]);
  const matrix = frozen(vocabulary, width, precision);
  const build = withGradients([[tokens, width]], (operands, x) => {
    const [w, count] = [operands.matrix('w', matrix), countOf(operands)];
    const [targets, temperature] = [operands.input('targets', [tokens], 'int32'), operands.input('temperature', [])];
    return [engine.linear(x, w, count), engine.tokenLogProbs(x, w, targets, temperature, count)];
  });
  const targets = ints(tokens, vocabulary).fill(vocabulary - 1, 0, 1);
  return errorOf(build, {
    w: matrix.data,
    count: Int32Array.of(tokens - 1),
    targets,
    temperature: Float32Array.of(0.7),
  });
}

/** Mostly chains, which now and then branch. */
const forest = (nodes) =>
  new Int32Array(nodes).map((_, i) => (random.uniform() < 0.01 ? random.integer(i + 1) : i) - 1);

function attentionCase(tokens, past, heads, groups, size, window = 0) {
  const attend = (operands, q, k, v) => {
    const [keys, values] =
      past > 0 ? ['keys', 'values'].map((name) => operands.weights(name, [past, groups, size])) : [];
    const parents = operands.input('parents', [past + tokens], 'int32');
    return engine.attention(q, k, v, { parents, count: countOf(operands), past: keys && { keys, values }, window });
  };
  const shapes = [heads, groups, groups].map((count) => [tokens, count, size]);
  const forward = (operands) => ({ y: attend(operands, ...shapes.map((shape, i) => operands.input(`x${i}`, shape))) });
  const given = { parents: forest(past + tokens), count: Int32Array.of(tokens - 1) };
  return errorOf(past > 0 ? forward : withGradients(shapes, attend), given);
}

const CASES = {
  'copies and clearing'() {
    const [sent, received] = [floats(sized(1000, 5e6)), floats(sized(1000, 5e6))];
    const [first, second] = [0, 1].map(() => driver.allocate(sent.byteLength));
    driver.upload(first, sent);
    const expected = sent.slice().fill(0, 0, 10);
    sent.fill(Number.NaN);
    driver.copy(second, first, sent.byteLength);
    driver.zero(second, 40);
    driver.download(received, second);
    driver.synchronize();
    for (const address of [first, second]) driver.dispose(address);
    return relativeError(received, expected);
  },

  'an allocation that is too large is refused': () => Number(driver.allocate(2 * gpu.memoryBytes) !== undefined),

  'a bad index is reported'() {
    const build = (operands) => ({ y: tf.gather(operands.input('x', [3]), operands.input('at', [1], 'int32')) });
    const { run } = engine.compile(build, device.target()).bind({ x: floats(3), at: Int32Array.of(3) });
    try {
      run();
    } catch (error) {
      return Number(!/out of range/.test(error.message));
    }
    return 1;
  },

  'element-wise functions': () =>
    errorOf(
      withGradients([[ROWS, COLUMNS], [COLUMNS]], (_, x, y) => {
        const positive = tf.add(tf.abs(x), 0.5);
        return [
          ...'neg square expm1 exp tanh sigmoid softplus erf sin cos relu elu'.split(' ').map((name) => tf[name](x)),
          ...'sqrt log log1p'.split(' ').map((name) => tf[name](positive)),
          ...'add sub mul maximum minimum pow'.split(' ').map((name) => tf[name](positive, tf.broadcastTo(y, x.shape))),
          ...[tf.div(y, positive), tf.leakyRelu(x, 0.1), engine.gelu(x), engine.swiglu(x, positive)],
        ];
      }),
    ),

  'steps, integers and logic': () =>
    errorOf((operands) => {
      const [x, y] = ['x', 'y'].map((name) => operands.input(name, [ROWS, COLUMNS]));
      const [i, j] = ['i', 'j'].map((name) => operands.input(name, [ROWS, COLUMNS], 'int32'));
      const flag = operands.input('flag', [ROWS, COLUMNS], 'bool');
      const comparisons = ['equal', 'notEqual', 'less', 'lessEqual'];
      const divisor = tf.add(j, tf.scalar(1, 'int32'));
      return {
        ...[
          ...'sign floor ceil round step'.split(' ').map((name) => tf[name](x)),
          ...comparisons.map((name) => tf[name](tf.round(x), tf.round(y))),
          ...[...comparisons, 'sub', 'mul', 'floorDiv', 'mod', 'maximum', 'minimum'].map((name) =>
            tf[name](i, divisor),
          ),
          ...[tf.mod(tf.round(x), 1.5), tf.cast(x, 'int32'), tf.cast(i, 'float32'), tf.where(flag, x, y)],
          tf.add(x, tf.mul(tf.sub(y, x), 0.3)),
        ],
      };
    }),

  'reductions and scans': () =>
    errorOf((operands) => {
      const x = operands.input('x', [3, ROWS, COLUMNS]);
      const [long, tall] = [
        operands.input('long', [sized(40_000, 5e6)]),
        operands.input('tall', [sized(600, 1e5), 33]),
      ];
      const i = operands.input('i', [ROWS, COLUMNS], 'int32');
      const along = (names, of) => names.flatMap((name) => of.shape.map((_, axis) => tf[name](of, axis)));
      return {
        ...[
          ...along(['sum', 'max', 'min', 'argMax', 'argMin', 'cumsum'], x),
          ...along(['sum', 'max', 'min', 'cumsum'], i),
          ...[tf.prod(tf.add(tf.mul(x, 0.01), 1), 2), tf.sum(tf.abs(long)), tf.argMax(long), tf.sum(tall, 0)],
        ],
      };
    }),

  'gathers, segment sums and strided copies': () =>
    errorOf(
      withGradients(
        [
          [7, COLUMNS],
          [3, ROWS, COLUMNS],
        ],
        (operands, table, x) => [
          tf.gather(table, operands.input('rows', [2100], 'int32')),
          tf.concat([tf.reverse(tf.transpose(x, [2, 0, 1]), 1), tf.transpose(x, [2, 0, 1])], 1),
        ],
      ),
    ),

  products: () =>
    errorOf(
      withGradients(
        [[ROWS, COLUMNS], [COLUMNS, ROWS], [ROWS], [3, 20, 30], [3, 30, 9], [2, 3]],
        (_, a, b, bias, c, d, tiny) => [
          tf.relu(tf.add(tf.matMul(a, b), tf.add(bias, 1000))),
          ...[
            tf.matMul(a, b, true, true),
            tf.matMul(a, a, false, true),
            tf.matMul(tf.slice(a, [1, 1], [-1, 64]), tf.slice(b, [1, 2], [64, -1])),
          ],
          ...[tf.matMul(c, d), tf.matMul(tiny, tiny, true)],
        ],
      ),
    ),

  'convolutions and pooling': () =>
    errorOf(
      withGradients(
        [
          [sized(2, 32), 21, 20, 4],
          [4, 3, 4, 16],
        ],
        (_, x, filter) => [
          ...[tf.conv2d(x, filter, 2, 'valid'), tf.conv2d(x, filter, 1, 'same')],
          ...[tf.maxPool(x, 3, 2, 'same'), tf.avgPool(x, 2, 1, 'valid')],
        ],
      ),
    ),

  Adam() {
    const length = sized(1000, 3e6);
    const build = (operands) => {
      const [params, m, v] = ['params', 'm', 'v'].map((name) => operands.state(name, [length]));
      const values = {
        lr: 0.05,
        beta1: 0.9,
        beta2: 0.99,
        epsilon: 1e-3,
        correction1: 0.3,
        correction2: 0.2,
        maxNorm: 5,
      };
      const settings = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, tf.scalar(value)]));
      const next = engine.adamUpdate({ params, m, v, grads: operands.input('g', [length]), ...settings });
      for (const name of ['params', 'm', 'v']) operands.update(name, next[name]);
      return { norm: next.gradNorm };
    };
    return errorOf(build, { v: floats(length, 0.1, 1) });
  },

  'norms and rotations': () =>
    errorOf(
      withGradients([[ROWS, 2, 2 * COLUMNS]], (operands, x) => {
        const [weight, bias] = ['weight', 'bias'].map((name) => operands.input(name, [2 * COLUMNS]));
        const [cos, sin] = ['cos', 'sin'].map((name) => operands.input(name, [ROWS, COLUMNS]));
        return [engine.rmsNorm(x, weight, 1e-5), engine.layerNorm(x, weight, bias, 1e-5), engine.rotate(x, cos, sin)];
      }),
    ),

  'a frozen float32 matrix': () => frozenCase('float32'),
  'a frozen bfloat16 matrix': () => frozenCase('bfloat16'),
  'attention with its gradient': () =>
    Math.max(attentionCase(sized(90, 2200), 0, 14, 2, sized(8, 64)), attentionCase(20, 0, 9, 1, 70)),
  'attention in a sliding window': () =>
    Math.max(attentionCase(sized(40, 2200), 0, 4, 1, sized(8, 256), sized(9, 512)), attentionCase(4, 300, 4, 2, 8, 70)),
  'attention over a cache': () => attentionCase(sized(4, 64), sized(2100, 9000), 12, 2, sized(4, 128)),

  'copies of rows'() {
    const [table, more] = [floats(40 * 300), floats(9 * 300)];
    const results = [device, engine.cpu].map((on) => {
      const own = table.slice();
      on.copyRows([{ to: own, from: more, width: 300 }], [8, 0, 3], 30);
      on.copyRows([{ to: own, from: own, width: 300 }], [1, 2, 3, 5, 30, 31, 39], 0);
      on.sync([own]);
      return own;
    });
    return relativeError(...results);
  },

  sampling() {
    const vocabulary = sized(1500, 151_936);
    // The second row has many ties, and the third leaves most tokens no chance.
    const shapes = [(x) => Math.exp(12 * x), (x) => 2 ** Math.round(8 * x), (x) => (x > 1.99 ? x : 0)];
    const rows = shapes.map((shape) => {
      const weights = floats(vocabulary).map(shape);
      const total = weights.reduce((sum, weight) => sum + weight);
      return weights.map((weight) => weight / total);
    });
    const banned = rows.map((row) => row.indexOf(row.reduce((a, b) => Math.max(a, b))));
    const filters = [
      [0, 1],
      [1, 1],
      [40, 1],
      [0, 0.9],
      [0, 0],
      [40, 0.5],
      [1e9, 1],
    ];
    const draws = [...rows.keys()].flatMap((row) =>
      filters.flatMap(([topK, topP], i) => [
        { row, topK, topP, bans: i % 2 === 0, uniform: random.uniform() },
        ...(i < 2 ? [{ row, topK, topP, bans: i === 0, uniform: undefined }] : []),
      ]),
    );
    const drawn = device.sample(Float32Array.from(rows.flatMap((row) => [...row])), vocabulary, draws, banned);
    function isRight({ row, topK, topP, bans, uniform }, { token, probability }) {
      const chosen = (shift) =>
        chooseToken(rows[row], { topK, topP, banned: bans ? banned : [] }, uniform && uniform + shift);
      if (probability !== rows[row][token]) return false;
      if (token === chosen(0) || scale === 'small') return token === chosen(0);
      // Over a real vocabulary, sums in float32 may move a draw to a neighbour in the order of drawing.
      const [first, last] = [-1e-5, 1e-5].map(chosen);
      if (first === last) return false;
      return topK === 0 && topP === 1
        ? first <= token && token <= last
        : rows[row][first] >= probability && probability >= rows[row][last];
    }
    return draws.filter((draw, i) => !isRight(draw, drawn[i])).length;
  },
};

function report(name, ok, detail) {
  console.log(JSON.stringify({ name, ok, detail }));
  if (!ok) process.exitCode = 1;
}

for (const [name, check] of Object.entries(CASES).filter(([title]) => title.match(pattern))) {
  const tolerance = name.includes('bfloat16') && !options.isExact ? 1e-2 : 1e-4;
  try {
    const error = check();
    report(name, error < tolerance, `error ${error.toExponential(1)}`);
  } catch (error) {
    report(name, false, error.stack);
  }
}
const blas = ['float32', 'bfloat16', 'batched'].map((kind) => `cuBLAS ${kind}`);
const unused = [...Object.keys(KERNELS), ...MAP_KINDS, ...blas].filter((name) => !used.has(name));
if (!pattern) report('every kernel ran', unused.length === 0, unused.join(', '));
