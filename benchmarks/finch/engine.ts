// The engine's side of the speed comparisons, through `compile`.
import { adamUpdate, compile, type Tensor, tf, valueAndGrads } from '#src/engine/index.js';

/** The median time of a call, in microseconds, over about a second of 10 ms rounds. */
function measure(run: () => void): number {
  let warmUps = 0;
  for (const start = performance.now(); performance.now() - start < 200; warmUps++) run();
  const calls = Math.ceil(warmUps / 20);
  const rounds: number[] = [];
  for (const end = performance.now() + 1000; performance.now() < end; ) {
    const start = performance.now();
    for (let i = 0; i < calls; i++) run();
    rounds.push((1000 * (performance.now() - start)) / calls);
  }
  return rounds.sort((a, b) => a - b)[rounds.length >> 1];
}

/** Fixed values that are spread over [-scale, scale]. */
function noise(length: number, scale: number): Float32Array {
  return Float32Array.from({ length }, (_, i) => scale * Math.sin(length + i * i));
}

/** Microseconds per update (forward, mean squared error, backward, Adam) of a 4-64-64-2 tanh network. */
export function mlpUpdate({ batch }: { batch: number }): number {
  const sizes = [4, 64, 64, 2];
  const shapes = sizes.slice(1).flatMap((size, i) => [[sizes[i], size], [size]]);
  const lengths = shapes.map((shape) => tf.util.sizeFromShape(shape));
  const count = lengths.reduce((sum, length) => sum + length);

  const program = compile((operands) => {
    const [params, m, v] = ['params', 'm', 'v'].map((name) => operands.state(name, [count]));
    const layers = tf.split(params, lengths).map((part, i) => tf.reshape(part, shapes[i]));
    const { loss, grads } = valueAndGrads((weights) => {
      let x: Tensor = operands.input('x', [batch, 4]);
      for (let i = 0; i < weights.length; i += 2) {
        x = tf.add(tf.matMul(x, weights[i]), weights[i + 1]);
        if (i + 2 < weights.length) x = tf.tanh(x);
      }
      return { loss: tf.mean(tf.square(tf.sub(x, operands.input('y', [batch, 2])))) };
    }, layers);
    const [correction1, correction2] = tf.unstack(operands.input('corrections', [2]));
    const next = adamUpdate({
      params,
      grads: tf.concat(grads.map((grad) => tf.reshape(grad, [-1]))),
      m,
      v,
      lr: tf.scalar(3e-4),
      beta1: tf.scalar(0.9),
      beta2: tf.scalar(0.999),
      epsilon: tf.scalar(1e-8),
      correction1,
      correction2,
      maxNorm: tf.scalar(Infinity),
    });
    for (const name of ['params', 'm', 'v'] as const) operands.update(name, next[name]);
    return { loss };
  });

  const corrections = new Float32Array(2);
  const binding = program.bind({
    params: noise(count, 0.125),
    m: new Float32Array(count),
    v: new Float32Array(count),
    x: noise(batch * 4, 1),
    y: noise(batch * 2, 1),
    corrections,
  });
  let step = 0;
  function update(): void {
    step++;
    corrections[0] = 1 - 0.9 ** step;
    corrections[1] = 1 - 0.999 ** step;
    binding.run();
  }
  update();
  const [first] = binding.outputs.loss;
  const time = measure(update);
  if (!(binding.outputs.loss[0] < first)) throw new Error('The loss did not fall, so the time means nothing.');
  return time;
}

/** GFLOP/s of a product of two square matrices, packing included. */
export function matmul(options: { size: number; transposeA: boolean; transposeB: boolean }): number {
  const { size, transposeA, transposeB } = options;
  const binding = compile((operands) => ({
    c: tf.matMul(operands.input('a', [size, size]), operands.input('b', [size, size]), transposeA, transposeB),
  })).bind({ a: noise(size * size, 1), b: noise(size * size, 0.5) });
  return (2 * size ** 3) / measure(binding.run) / 1000;
}
