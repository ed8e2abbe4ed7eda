// The list of TF.js kernels that a function calls, for translating it into other languages.
import { lengthOf } from '../core/arrays.js';
import { throwOnVariable } from './compile.js';
import type { Data, DType } from './instructions.js';
import { type Build, callBuild } from './program.js';
import type { Tensor } from './tf.js';
import { Trace } from './trace.js';
import { denseView, type Shape, type View } from './view.js';

/** A tensor in a recorded trace. Calls that use the same tensor refer to the same object. */
export interface Recorded {
  readonly shape: Shape;
  readonly dtype: DType;
  /** The values, if the tensor is a constant. */
  readonly values: Data | undefined;
}

export interface KernelCall {
  readonly name: string;
  readonly inputs: Readonly<Record<string, Recorded>>;
  readonly attrs: unknown;
  readonly outputs: readonly Recorded[];
}

export interface KernelTrace {
  /** The kernel calls in order, without those whose results are constants or are among their inputs. */
  readonly calls: readonly KernelCall[];
  /** The operands that are not constants. */
  readonly operands: ReadonlyMap<string, Recorded>;
  readonly updates: ReadonlyMap<string, Recorded>;
  readonly outputs: ReadonlyMap<string, Recorded>;
}

/**
 * Traces a function and lists its kernel calls. `constantOf` gives the values of each operand that is to be a constant.
 * Throws `Unsupported` for an unknown kernel.
 */
export function recordKernels(build: Build, constantOf: (operand: string) => Data | undefined): KernelTrace {
  const calls: KernelCall[] = [];
  const tensorsByView = new Map<View, Recorded>();
  const recorded = (view: View): Recorded => {
    const tensor = tensorsByView.get(view) ?? { shape: view.shape, dtype: view.dtype, values: trace.graph.read(view) };
    tensorsByView.set(view, tensor);
    return tensor;
  };
  const trace: Trace = new Trace(throwOnVariable, (name, views, attrs, results) => {
    if (results.every((view) => view.buffer.constant || tensorsByView.has(view))) return;
    const inputs = Object.fromEntries(Object.entries(views).map(([key, view]) => [key, recorded(view)]));
    calls.push({ name, inputs, attrs, outputs: results.map(recorded) });
  });
  const { graph } = trace;
  return trace.run(() => {
    const operands = new Map<string, Recorded>();
    const { updates, outputs } = callBuild(build, (name, { shape, dtype }) => {
      const values = constantOf(name);
      if (values) return trace.tensor(graph.constant(values, shape, dtype));
      const view = denseView(graph.buffer(lengthOf(shape)), shape, dtype);
      operands.set(name, recorded(view));
      return trace.tensor(view);
    });
    const recordAll = (tensors: Map<string, Tensor>) =>
      new Map([...tensors].map(([name, tensor]) => [name, recorded(trace.view(tensor))]));
    return { calls, operands, updates: recordAll(updates), outputs: recordAll(outputs) };
  });
}
