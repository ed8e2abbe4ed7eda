import type { Variable } from '@tensorflow/tfjs-core';
import { identify } from '../core/identity.js';
import { isPlainObject } from '../core/options.js';
import { BoundedCache } from './cache.js';
import { tryCompile } from './compile.js';
import { ARRAY_TYPES, type Data, type DType } from './instructions.js';
import type { Operands } from './program.js';
import { type Tensor, tf } from './tf.js';
import { isTracing } from './trace.js';
import { Unsupported } from './view.js';

const PLANS_PER_FUNCTION = 32;

/** Copies a tree of arrays and plain objects, passing each leaf through `replace`. */
function mapLeaves(tree: unknown, replace: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(tree)) return tree.map((child) => mapLeaves(child, replace));
  if (!isPlainObject(tree)) return replace(tree);
  return Object.fromEntries(Object.entries(tree).map(([key, child]) => [key, mapLeaves(child, replace)]));
}

/** One argument's part of the key under which a plan is cached. */
function signatureOf(leaf: unknown): string {
  if (leaf instanceof tf.Tensor) return `tensor ${leaf.dtype} ${leaf.shape}`;
  if (ArrayBuffer.isView(leaf) || leaf instanceof Map || leaf instanceof Set || typeof leaf === 'symbol') {
    throw new TypeError(`A jit function can't take a ${leaf.constructor.name}. Use tensors, arrays and plain objects.`);
  }
  if (Object(leaf) !== leaf) return `${typeof leaf} ${Object.is(leaf, -0) ? '-0' : leaf}`;
  return `object ${identify(leaf as object)}`;
}

/** Marks where an output tensor goes in the structure that a function returns. */
class OutputPlaceholder {
  constructor(readonly name: string) {}
}

/** Compiles f for these arguments. Returns a function of the tensors among them, or undefined if f must run eagerly. */
function specialise(f: (...args: unknown[]) => unknown, args: unknown[]) {
  const variables: Variable[] = [];
  let declare: (tensor: Tensor) => Tensor;
  let result: unknown;

  function build(operands: Operands) {
    let count = 0;
    declare = ({ shape, dtype }) => {
      if (!Object.hasOwn(ARRAY_TYPES, dtype)) throw new Unsupported(`${dtype} tensors`);
      return operands.input(String(count++), shape, dtype as DType);
    };
    const returned = f(...(mapLeaves(args, (leaf) => (leaf instanceof tf.Tensor ? declare(leaf) : leaf)) as unknown[]));
    if (returned instanceof Promise) {
      // The function would continue outside the trace, where it can only fail, so its rejection is ignored.
      returned.catch(() => {});
      throw new TypeError("A jit function can't be async.");
    }
    const outputs: Tensor[] = [];
    result = mapLeaves(returned, (leaf) =>
      leaf instanceof tf.Tensor ? new OutputPlaceholder(String(outputs.push(leaf) - 1)) : leaf,
    );
    return Object.fromEntries(outputs.entries());
  }

  // Variables that f closes over become further inputs, so each call reads them afresh.
  const program = tryCompile(build, (variable) => {
    variables.push(variable);
    return declare(variable);
  });
  if (!program) return undefined;
  return (tensors: Tensor[]) => {
    const arrays: Record<string, Data> = {};
    [...tensors, ...variables].forEach((tensor, i) => {
      const spec = program.operands.get(String(i));
      if (!spec?.used) return;
      // Some of TF.js's kernels leave their results in the wrong type of array.
      const values = tensor.dataSync();
      const type = ARRAY_TYPES[spec.dtype];
      arrays[i] = values instanceof type ? values : new type(values);
    });
    const binding = program.bind(arrays);
    binding.run();
    return mapLeaves(result, (leaf) => {
      const spec = leaf instanceof OutputPlaceholder && program.outputs.get(leaf.name);
      return spec ? tf.tensor(binding.outputs[leaf.name], spec.shape as number[], spec.dtype) : leaf;
    });
  };
}

/**
 * Compiles a function of tensors, or of arrays and objects of them, to run on the CPU's vector units.
 *
 * It is traced once for each combination of shapes and other arguments. What it closes over is fixed at that time,
 * except for variables. The results are ordinary tensors on the current backend.
 */
export function jit<F extends (...args: never[]) => unknown>(f: F): F {
  if (typeof f !== 'function') throw new TypeError('jit takes a function.');
  const plans = new BoundedCache<ReturnType<typeof specialise>>(PLANS_PER_FUNCTION);

  function compiled(this: unknown, ...args: unknown[]): unknown {
    const call = (...given: unknown[]) => Reflect.apply(f, this, given);
    // An outer trace or a gradient tape has to see each operation.
    if (isTracing() || tf.engine().isTapeOn()) return call(...args);
    const tensors: Tensor[] = [];
    const signature = mapLeaves(args, (leaf) => {
      if (leaf instanceof tf.Tensor) tensors.push(leaf);
      return signatureOf(leaf);
    });
    const run = plans.get(JSON.stringify([signatureOf(this), signature]), () => specialise(call, args));
    return run ? run(tensors) : tf.tidy(() => call(...args));
  }
  return compiled as unknown as F;
}
