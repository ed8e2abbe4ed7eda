// Runs a function on a TF.js backend whose kernels only record what they are asked to do.
//
// The backend is put in place of the user's for the duration, and is never registered: `tf.setBackend` is
// asynchronous, and would start the user's backend on the way back.
import type { KernelBackend, NamedAttrMap, NamedTensorMap, Variable } from '@tensorflow/tfjs-core';
import { Graph } from './graph.js';
import type { Data, DType } from './instructions.js';
import { rules } from './lower/index.js';
import { type Tensor, tf } from './tf.js';
import { type Shape, Unsupported, type View } from './view.js';

const BACKEND = 'finch-trace';
const RANDOM_OP = /^(rand|random[A-Z]\w*|truncatedNormal|multinomial|dropout)__op$/;

const engine = tf.engine();
type EngineState = typeof engine.state;
const { runKernel, readSync, read, trackTensor, disposeTensor, makeVariable } = Object.getPrototypeOf(
  engine,
) as typeof engine;

let active: Trace | undefined;
/** The TF.js engine state that owns the user's tensors, saved while a trace runs on a state of its own. */
let userState: EngineState | undefined;

export function isTracing(): boolean {
  return active !== undefined;
}

/**
 * Marks a layer. Under a trace, if the layers' intermediate results would take too much memory until the backward pass,
 * they are dropped and computed again there, to the same bits.
 */
export function recomputable(layer: () => Tensor): Tensor {
  if (!active) return layer();
  const { steps } = active.graph;
  const first = steps.length;
  const output = layer();
  const marked = { result: active.view(output).buffer };
  for (const step of steps.slice(first)) for (const { buffer } of step.outputs) buffer.layer = marked;
  return output;
}

/** Runs f with some fields of TF.js's engine replaced, and with `trace` as the active trace. */
function withEngine<T>(trace: Trace | undefined, fields: Record<string, unknown>, f: () => T): T {
  const saved = Object.fromEntries(Object.keys(fields).map((key) => [key, Reflect.get(engine, key)]));
  const outer = { active, userState };
  userState = trace && (userState ?? engine.state);
  active = trace;
  Object.assign(engine, fields);
  try {
    return f();
  } finally {
    Object.assign(engine, saved);
    ({ active, userState } = outer);
  }
}

function onInstance(name: string, instance: KernelBackend, overrides: object, f: () => void): void {
  const backend = { backendName: name, backendInstance: instance, pendingBackendInit: null };
  const methods = { runKernel, readSync, read, trackTensor, disposeTensor, makeVariable, ...overrides };
  withEngine(undefined, { ...backend, ...methods, state: userState ?? engine.state }, () => tf.tidy(f));
}

/** Runs f on the JavaScript backend, whichever the user has chosen, and disposes of its tensors. */
export function onJavaScriptBackend(f: () => void): void {
  onInstance('cpu', tf.findBackend('cpu'), {}, f);
}

/**
 * Runs f on a GPU's backend, and disposes of its tensors. A tensor that f closes over is copied to that backend, since
 * TF.js would otherwise move it there permanently.
 */
export function onBackend(name: string, instance: KernelBackend, f: () => void): void {
  const isOnOtherBackend = (tensor: Tensor | undefined): tensor is Tensor =>
    (tensor && engine.state.tensorInfo.get(tensor.dataId)?.backend !== instance) === true;
  const runCopied = (kernel: string, inputs: NamedTensorMap, attrs?: NamedAttrMap) => {
    for (const [key, tensor] of Object.entries(inputs))
      if (isOnOtherBackend(tensor)) inputs[key] = tf.tensor(tensor.dataSync(), tensor.shape, tensor.dtype);
    return runKernel.call(engine, kernel, inputs, attrs);
  };
  onInstance(name, instance, { runKernel: runCopied }, f);
}

/** The `dataId` of a traced tensor, which points to its view in the graph. */
class TracedData {
  constructor(
    readonly trace: Trace,
    readonly view: View,
  ) {}
}

function assertNotRandomOp(): void {
  const scope = engine.state.scopeStack.find(({ name }) => RANDOM_OP.test(name));
  if (!scope) return;
  throw new Error(
    `tf.${scope.name.replace('__op', '')} can't be used in a compiled function: every run would repeat the same ` +
      'numbers. Draw the noise outside and pass it in as a tensor.',
  );
}

function throwOnVariableChange(): never {
  throw new Error(
    "A compiled function can't create, assign or dispose of a tf.Variable. Return the new value instead.",
  );
}

function checkType(dtype: string): DType {
  if (dtype === 'float32' || dtype === 'int32' || dtype === 'bool') return dtype;
  throw new Unsupported(`${dtype} tensors`);
}

export class Trace {
  readonly graph = new Graph();
  private readonly captured = new Map<object, View>();

  /** `capture` gives the operand that stands for a variable which the function closes over. */
  constructor(
    private readonly capture: (variable: Variable) => Tensor,
    private readonly onKernel?: (name: string, inputs: Record<string, View>, attrs: unknown, outputs: View[]) => void,
  ) {}

  tensor(view: View): Tensor {
    return engine.makeTensorFromTensorInfo(this.info(view));
  }

  view(tensor: Tensor): View {
    const { dataId } = tensor;
    if (dataId instanceof TracedData) {
      if (dataId.trace === this) return dataId.view;
      throw new Error('A tensor from inside one compiled function was kept and used in another.');
    }
    const dtype = checkType(tensor.dtype);
    let view = this.captured.get(tensor);
    if (!view) {
      view =
        tensor instanceof tf.Variable
          ? this.view(this.capture(tensor))
          : this.graph.constant(this.readOutside(dataId), (tensor as Tensor).shape, dtype);
      this.captured.set(tensor, view);
    }
    return view;
  }

  run<T>(f: () => T): T {
    // A separate engine state keeps the trace from touching the user's tape, scopes and tensor count.
    const state = new (engine.state.constructor as new () => EngineState)();
    state.registeredVariables = engine.state.registeredVariables;
    const backend: Partial<KernelBackend> & { trace: Trace } = {
      trace: this,
      write: (values, shape, dtype) => this.write(values as Data, shape, dtype),
      disposeData: () => false,
      numDataIds: () => 0,
      floatPrecision: () => 32,
      epsilon: () => 1e-7,
    };
    const fields = {
      state,
      backendName: BACKEND,
      backendInstance: backend,
      pendingBackendInit: null,
      runKernel: (name: string, inputs: NamedTensorMap, attrs?: NamedAttrMap) => {
        if (Object.hasOwn(rules, name)) return runKernel.call(engine, name, inputs, attrs);
        assertNotRandomOp();
        throw new Unsupported(`the kernel ${name}`);
      },
      readSync: (dataId: object) => this.read(dataId),
      read: (dataId: object) => Promise.resolve(this.read(dataId)),
      makeVariable: throwOnVariableChange,
      // Traced tensors need no tracking, since the garbage collector frees all that they hold.
      trackTensor() {},
      // Assigning to a variable starts by disposing of its old value.
      disposeTensor: (tensor: Tensor) => {
        if (tensor instanceof tf.Variable) throwOnVariableChange();
      },
    };
    registerKernels();
    return withEngine(this, fields, () => {
      // TF.js's gradients expect to be inside a scope. The scope needs no ending, as it is discarded with the state.
      engine.startScope('trace');
      return f();
    });
  }

  record(name: string, tensors: Record<string, Tensor | undefined>, attrs: unknown) {
    try {
      const inputs: Record<string, View> = {};
      for (const key in tensors) if (tensors[key]) inputs[key] = this.view(tensors[key]);
      const result = rules[name](this.graph, inputs, attrs as never);
      this.onKernel?.(name, inputs, attrs, [result].flat());
      return Array.isArray(result) ? result.map((view) => this.info(view)) : this.info(result);
    } catch (error) {
      throw error instanceof Unsupported ? new Unsupported(`the kernel ${name} on ${error.message}`) : error;
    }
  }

  private info(view: View) {
    return { dataId: new TracedData(this, view), shape: view.shape as number[], dtype: view.dtype };
  }

  private write(values: Data, shape: Shape, dtype: string): TracedData {
    assertNotRandomOp();
    return new TracedData(this, this.graph.constant(values, shape.slice(), checkType(dtype)));
  }

  private read(dataId: object): Data {
    // clipByValue compares its bounds, which turns tensors into strings, which reads them.
    if (engine.state.activeScope.name === 'clipByValue__op') {
      throw new Error('tf.clipByValue clips nothing when its bounds are tensors. Use clip(x, low, high) from Finch.');
    }
    const isVariable = Object.values(engine.state.registeredVariables).some((variable) => variable.dataId === dataId);
    const values =
      dataId instanceof TracedData ? this.graph.read(dataId.view) : isVariable ? undefined : this.readOutside(dataId);
    if (values) return values;
    throw new Error(
      "A tensor's values can't be read inside a compiled function, which is traced once, without them. " +
        'Return the tensor and read it outside, or use select() in place of a branch.',
    );
  }

  private readOutside(dataId: object): Data {
    const info = userState?.tensorInfo.get(dataId);
    if (!info) throw new Error('A compiled function uses a tensor that has been disposed of.');
    return info.backend.readSync(dataId) as Data;
  }
}

let registered = false;

function registerKernels(): void {
  if (registered) return;
  registered = true;
  for (const kernelName of Object.keys(rules)) {
    // Another copy of Finch in the same program may have registered the kernel already.
    if (tf.getKernel(kernelName, BACKEND)) continue;
    tf.registerKernel({
      kernelName,
      backendName: BACKEND,
      kernelFunc: ({ inputs, attrs, backend }) =>
        (backend as { trace: Trace }).trace.record(kernelName, inputs as NamedTensorMap, attrs),
    });
  }
}
