// What a user's own algorithm or network may do with a row of 24 numbers between -3 and 5.
import { oneHot, pick, select, tf } from 'finch-rl';

const fixed = (...shape) =>
  tf.tensor(
    Array.from({ length: tf.util.sizeFromShape(shape) }, (_, i) => Math.sin(i * i + 1)),
    shape,
  );
const cube = (x) => tf.reshape(x, [2, 3, 4]);
const picture = (x) => tf.reshape(x, [1, 4, 3, 2]);
const whole = (x) => tf.cast(x, 'int32');
const positive = (x) => tf.add(tf.abs(x), 0.5);
const other = (x) => tf.reverse(x, 1);
const indices = (x, count, below) =>
  tf.mod(whole(tf.mul(tf.slice(tf.reshape(x, [-1]), 0, count), 7)), tf.scalar(below, 'int32'));
const each = (names, call) => names.split(' ').map((name) => call(tf[name]));

export const OPERATIONS = {
  functions: (x) => [
    ...each('neg abs sign square floor ceil round exp expm1 sin cos sinh cosh erf', (f) => f(x)),
    ...each('sqrt rsqrt reciprocal log log1p', (f) => f(positive(x))),
    ...each('tan atanh', (f) => f(tf.div(x, 6))),
    tf.round(tf.div(tf.floor(tf.mul(x, 2)), 2)),
    tf.clipByValue(x, -1, 2),
  ],
  activations: (x) => [
    ...each('tanh sigmoid softplus relu relu6 elu selu softmax logSoftmax', (f) => f(tf.mul(x, 2))),
    tf.softplus(tf.mul(x, 50)),
    tf.leakyRelu(x, 0.3),
    tf.prelu(cube(x), fixed(4)),
    tf.step(x, 0.2),
    tf.batchNorm(cube(x), fixed(4), positive(fixed(4)), fixed(4), fixed(4)),
  ],
  arithmetic: (x) => [
    ...each('add sub mul maximum minimum squaredDifference', (f) =>
      f(cube(x), tf.slice(cube(x), [0, 1, 0], [2, 1, 4])),
    ),
    ...each('div floorDiv mod', (f) => f(x, tf.mul(positive(other(x)), tf.sign(fixed(24))))),
    ...each('mul floorDiv mod', (f) => f(whole(x), tf.scalar(-2, 'int32'))),
    tf.pow(positive(x), tf.div(other(x), 3)),
    tf.addN([x, other(x), fixed(1, 24)]),
    tf.sub(fixed(2, 1, 1), x),
    tf.add(x, tf.ones([2, 24])),
    tf.sub(-2, tf.sum(x)),
  ],
  logic: (x) => [
    ...each('equal notEqual less lessEqual greater greaterEqual', (f) => f(whole(x), whole(other(x)))),
    ...each('logicalAnd logicalOr logicalXor', (f) => f(tf.greater(x, 0), tf.cast(whole(other(x)), 'bool'))),
    ...each('isNaN isInf isFinite', (f) => f(tf.log(tf.floor(x)))),
    select(tf.less(x, 1), 3, x),
    tf.where(tf.greater(fixed(24), 0), x, other(x)),
  ],
  reductions: (x) => [
    ...[0, 1, -1, [0, 2], undefined].flatMap((axis) => each('sum mean max min', (f) => f(cube(x), axis))),
    ...[0, 1, 2].flatMap((axis) => each('prod argMax argMin logSumExp', (f) => f(cube(x), axis))),
    ...each('any all', (f) => f(tf.greater(cube(x), 1), 0)),
    tf.argMax(tf.sign(x), 1),
    // Over the batch, which must not mix the rows of an ONNX model.
    tf.sub(x, tf.mean(x)),
    tf.mean(x, 0),
  ],
  scans: (x) =>
    [false, true].flatMap((exclusive) =>
      [false, true].flatMap((reverse) => [
        tf.cumsum(x, 1, exclusive, reverse),
        tf.cumprod(cube(x), 1, exclusive, reverse),
      ]),
    ),
  shapes: (x) => [
    tf.transpose(cube(x), [2, 0, 1]),
    tf.transpose(picture(x), [0, 3, 1, 2]),
    tf.reverse(cube(x), [0, 2]),
    tf.slice(cube(x), [1, 1], [1, -1]),
    ...tf.split(x, [5, -1, 2], 1),
    ...tf.unstack(cube(x), 1),
    tf.stack([x, fixed(1, 24), other(x)], -1),
    tf.concat([x, other(x)]),
    tf.exp(tf.slice(tf.concat([x, fixed(1, 3)], 1), [0, 24])),
    tf.tile(cube(x), [2, 1, 3]),
    tf.pad(
      cube(x),
      [
        [0, 1],
        [2, 0],
        [1, 1],
      ],
      7,
    ),
    tf.broadcastTo(tf.expandDims(x, 1), [2, 2, 24]),
  ],
  indexing: (x) => [
    tf.gather(cube(x), [2, 0, 2], 1),
    tf.gather(fixed(5, 3), indices(x, 4, 5)),
    tf.gather(cube(x), indices(x, 5, 4), 2),
    pick(tf.reshape(x, [6, 4]), indices(x, 6, 4)),
    tf.oneHot(indices(x, 3, 4), 4, 5, -1),
    oneHot(indices(x, 3, 4), 4),
  ],
  products: (x) => [
    tf.matMul(x, fixed(19, 24), false, true),
    tf.matMul(fixed(5, 24), x, false, true),
    tf.matMul(cube(x), fixed(4, 9)),
    tf.matMul(cube(x), cube(other(x)), true),
    tf.matMul(fixed(1, 2, 3), cube(x)),
    tf.matMul(tf.reshape(x, [2, 1, 3, 4]), fixed(3, 4, 2)),
    ...['linear', 'relu', 'elu', 'relu6', 'sigmoid', 'prelu', 'leakyrelu'].map((activation) =>
      tf.fused.matMul({
        a: x,
        b: fixed(24, 5),
        bias: fixed(5),
        activation,
        preluActivationWeights: fixed(5),
        leakyreluAlpha: 0.1,
      }),
    ),
  ],
  convolutions: (x) => [
    tf.conv2d(picture(x), fixed(2, 3, 2, 9), [2, 1], 'same'),
    tf.conv2d(picture(x), fixed(2, 2, 2, 3), 1, 'same', 'NHWC', [2, 1]),
    tf.conv2d(picture(x), fixed(2, 2, 4, 3), 1, 1, 'NCHW'),
    tf.conv2d(tf.reshape(x, [2, 4, 3, 1]), fixed(3, 2, 1, 2), 2, 'valid'),
    tf.conv1d(tf.reshape(x, [1, 8, 3]), fixed(3, 3, 2), 2, 'same'),
    tf.fused.conv2d({
      x: picture(x),
      filter: fixed(3, 3, 2, 4),
      strides: 1,
      pad: 'same',
      bias: fixed(4),
      activation: 'relu',
    }),
    tf.depthwiseConv2d(picture(x), fixed(2, 2, 2, 3), 1, 'same'),
    tf.separableConv2d(picture(x), fixed(3, 3, 2, 1), fixed(1, 1, 2, 3), 2, 'same'),
    ...each('maxPool avgPool', (f) => f(picture(x), [3, 2], [2, 1], 'same')),
    ...each('maxPool avgPool', (f) => f(picture(x), 2, 2, 'valid')),
  ],
};
