// The list of TF.js kernels that a function calls, for translating it into other languages.
import { lengthOf } from '../core/arrays.js';
import { refuseVariable } from './compile.js';
import type { Data, DType } from './instructions.js';
import { type Build, callBuild } from './program.js';
import type { Tensor } from './tf.js';
import { Trace } from './trace.js';
import { denseView, type Shape, type View } from './view.js';

/** A tensor. Calls that share one share this object. */
export interface Recorded {
  readonly shape: Shape;
  readonly dtype: DType;
  /** Of a constant. */
  readonly values: Data | undefined;
}

export interface KernelCall {
  readonly name: string;
  readonly inputs: Readonly<Record<string, Recorded>>;
  readonly attrs: unknown;
  readonly outputs: readonly Recorded[];
}

export interface KernelTrace {
  /** In order, without those whose results are constant, or are one of their inputs. */
  readonly calls: readonly KernelCall[];
  /** Those that are not constant. */
  readonly operands: ReadonlyMap<string, Recorded>;
  readonly updates: ReadonlyMap<string, Recorded>;
  readonly outputs: ReadonlyMap<string, Recorded>;
}

/** `constantOf` gives the values of each operand that is to be fixed. Throws `Unsupported` for an unknown kernel. */
export function recordKernels(build: Build, constantOf: (operand: string) => Data | undefined): KernelTrace {
  const calls: KernelCall[] = [];
  const known = new Map<View, Recorded>();
  const recorded = (view: View): Recorded => {
    const tensor = known.get(view) ?? { shape: view.shape, dtype: view.dtype, values: trace.graph.read(view) };
    known.set(view, tensor);
    return tensor;
  };
  const trace: Trace = new Trace(refuseVariable, (name, views, attrs, results) => {
    if (results.every((view) => view.buffer.constant || known.has(view))) return;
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
    const all = (tensors: Map<string, Tensor>) =>
      new Map([...tensors].map(([name, tensor]) => [name, recorded(trace.view(tensor))]));
    return { calls, operands, updates: all(updates), outputs: all(outputs) };
  });
}
