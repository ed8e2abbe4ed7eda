// Operations that TF.js lacks or gets wrong. Each works both eagerly and under `jit`.
import { unkeep } from './program.js';
import { type Tensor, tf } from './tf.js';
import { sameShape } from './view.js';

/** Runs f without recording it on the gradient tape. */
function offTape(f: () => Tensor): Tensor {
  return tf.customGrad(() => ({ value: f(), gradFunc: () => [] }))();
}

/** Gives a function of tensors a gradient. `saved` is computed with the value, and kept for the gradient. */
export function withGradient(
  inputs: Tensor[],
  forward: () => { value: Tensor; saved: Tensor[] },
  backward: (dy: Tensor, saved: Tensor[]) => Tensor[],
): Tensor {
  return tf.customGrad((...args) => {
    const { value, saved } = forward();
    (args.at(-1) as (tensors: Tensor[]) => void)(saved);
    return { value, gradFunc: backward };
  })(...inputs);
}

/** Sums the gradient of a broadcast result back to an input's shape. */
function unbroadcast(gradient: Tensor, shape: number[]): Tensor {
  if (sameShape(gradient.shape, shape)) return gradient;
  const axes = tf.backend_util.getReductionAxes(shape, gradient.shape);
  return tf.reshape(axes.length > 0 ? tf.sum(gradient, axes) : gradient, shape);
}

const asTensor = (x: Tensor | number) => (typeof x === 'number' ? tf.scalar(x) : x);

/** The same values, as a constant: no gradient flows through them. */
export function stopGradient(x: Tensor): Tensor {
  // `reshape` is used because `clone` writes to the tape even when the tape is off.
  return offTape(() => tf.reshape(x, x.shape));
}

/** Limits x to [low, high]. The gradient reaches x where it is within the bounds or on one, as with torch.clamp. */
export function clip(x: Tensor, low: Tensor | number, high: Tensor | number): Tensor {
  return tf.tidy(() => {
    const inputs = [x, asTensor(low), asTensor(high)];
    return withGradient(
      inputs,
      () => ({ value: tf.minimum(tf.maximum(x, inputs[1]), inputs[2]), saved: inputs }),
      (dy, [value, lower, upper]) =>
        [
          tf.logicalAnd(tf.greaterEqual(value, lower), tf.lessEqual(value, upper)),
          tf.logicalAnd(tf.less(value, lower), tf.lessEqual(lower, upper)),
          tf.logicalOr(tf.greater(value, upper), tf.greater(lower, upper)),
        ].map((reached, i) => unbroadcast(tf.where(reached, dy, 0), inputs[i].shape)),
    );
  });
}

/**
 * Gives a where the condition holds (or is not zero), and b elsewhere, with broadcasting. Unlike `tf.where`, it has a
 * gradient when the condition is computed from the variables.
 */
export function select(condition: Tensor, a: Tensor | number, b: Tensor | number): Tensor {
  return tf.tidy(() => {
    const [yes, no] = [asTensor(a), asTensor(b)];
    return withGradient(
      [yes, no],
      () => {
        const mask = tf.cast(condition, 'bool');
        return { value: tf.where(mask, yes, no), saved: [mask] };
      },
      (dy, [mask]) => [unbroadcast(tf.where(mask, dy, 0), yes.shape), unbroadcast(tf.where(mask, 0, dy), no.shape)],
    );
  });
}

function oneHotMask(indices: Tensor, depth: number): Tensor {
  return tf.equal(tf.expandDims(tf.cast(indices, 'int32'), -1), tf.range(0, depth, 1, 'int32'));
}

/** One value from each row: `values[row, indices[row]]`. Differentiable in the values. */
export function pick(values: Tensor, indices: Tensor): Tensor {
  if (values.rank !== 2 || indices.rank !== 1 || indices.shape[0] !== values.shape[0]) {
    throw new TypeError(
      `pick needs values [rows, n] and indices [rows], not [${values.shape}] and [${indices.shape}].`,
    );
  }
  const depth = values.shape[1] as number;
  return withGradient(
    [values],
    () => {
      const columns = tf.cast(indices, 'int32');
      return { value: tf.gather(values, columns, 1, 1), saved: [columns] };
    },
    (dy, [columns]) => [tf.where(oneHotMask(columns, depth), tf.expandDims(dy, -1), 0)],
  );
}

/** Adds a last axis of `depth` floats, which are 1 at the index and 0 elsewhere. No gradient flows through it. */
export function oneHot(indices: Tensor, depth: number): Tensor {
  if (!Number.isInteger(depth) || depth < 1) throw new RangeError(`oneHot needs a depth of 1 or more, not ${depth}.`);
  return offTape(() => tf.cast(oneHotMask(indices, depth), 'float32'));
}

/**
 * A scalar loss and its gradient for each of `params`, which is zeros for one that the loss does not use.
 * `aux` carries other results, such as metrics, out of f.
 */
export function valueAndGrads<A extends Record<string, Tensor>>(
  f: (params: Tensor[]) => { loss: Tensor; aux?: A },
  params: Tensor[],
): { loss: Tensor; aux: A; grads: Tensor[] } {
  return tf.tidy(() => {
    const aux: Record<string, Tensor> = {};
    function forward(): Tensor {
      const { loss, aux: extra } = f(params);
      if (!(loss instanceof tf.Tensor) || loss.rank !== 0) {
        throw new TypeError(`The loss must be a scalar tensor${loss?.shape ? `, not of shape [${loss.shape}]` : ''}.`);
      }
      // TF.js disposes of every tensor of the forward pass except the loss, so these must be kept.
      for (const [name, tensor] of Object.entries(extra ?? {})) aux[name] = tf.keep(stopGradient(tensor));
      return loss;
    }
    try {
      const { value, grads } =
        params.length > 0 ? tf.engine().gradients(forward, params, undefined, true) : { value: forward(), grads: [] };
      return { loss: value, aux: aux as A, grads: params.map((param, i) => grads[i] ?? tf.zerosLike(param)) };
    } finally {
      Object.values(aux).forEach(unkeep);
    }
  });
}
