// What compiled and eager programs share: their interface, the declaring of operands and the checking of arrays.
import { lengthOf } from '../core/arrays.js';
import { type Matrix, type MatrixForm, packedShape } from './frozen.js';
import { ARRAY_TYPES, type Data, type DType } from './instructions.js';
import { type Tensor, tf } from './tf.js';
import { type Shape, sameShape } from './view.js';

/** Declared lazily while the function is traced. Asking for the same name again gives the same tensor. */
export interface Operands {
  /** Read afresh on each run. */
  input(name: string, shape: readonly number[], dtype?: DType): Tensor;
  /** May be replaced in place, through `update`. */
  state(name: string, shape: readonly number[]): Tensor;
  /** Read-only, and never copied by the addon. May be on a SharedArrayBuffer. */
  weights(name: string, shape: readonly number[]): Tensor;
  /** Weights for `linear` and `tokenLogProbs`. Bind the `data` of a frozen matrix of this form. */
  matrix(name: string, form: MatrixForm): Matrix;
  /** Sets a state's value after the run. Every read in the run sees the old value. */
  update(name: string, value: Tensor): void;
}

export type Build = (operands: Operands) => Record<string, Tensor>;

export interface TensorSpec {
  readonly shape: readonly number[];
  readonly dtype: DType;
}

export interface OperandSpec extends TensorSpec {
  readonly kind: 'input' | 'state' | 'weights';
  /** False when nothing depends on the operand, which then need not be bound. */
  readonly used: boolean;
}

export interface Program {
  readonly operands: ReadonlyMap<string, OperandSpec>;
  readonly outputs: ReadonlyMap<string, TensorSpec>;
  /** Checks types and lengths once. Extra keys are ignored. */
  bind(arrays: Record<string, Data>): Binding;
}

export interface Binding {
  run(): void;
  /** The same arrays on every run. */
  readonly outputs: Record<string, Data>;
}

/** Calls `build`, making each operand with `make` when it is first asked for. */
export function callBuild(build: Build, make: (name: string, spec: OperandSpec, form?: MatrixForm) => Tensor) {
  const specs = new Map<string, OperandSpec>();
  const tensors = new Map<string, Tensor>();
  const updates = new Map<string, Tensor>();

  function declare(kind: OperandSpec['kind'], name: string, shape: Shape, dtype: DType, form?: MatrixForm): Tensor {
    const known = specs.get(name);
    if (!known) {
      if (!shape.every((length) => Number.isInteger(length) && length >= 0) || !Object.hasOwn(ARRAY_TYPES, dtype)) {
        throw new TypeError(`The operand "${name}" can't be ${dtype} [${shape}].`);
      }
      const spec = { kind, shape: shape.slice(), dtype, used: true };
      specs.set(name, spec);
      // Kept, since it may be declared inside a tidy and asked for again outside.
      tensors.set(name, tf.keep(make(name, spec, form)));
    } else if (known.kind !== kind || known.dtype !== dtype || !sameShape(known.shape, shape)) {
      throw new TypeError(
        `The operand "${name}" is declared both as ${known.kind} ${known.dtype} [${known.shape}] ` +
          `and as ${kind} ${dtype} [${shape}].`,
      );
    }
    return tensors.get(name) as Tensor;
  }

  try {
    const results = build({
      input: (name, shape, dtype = 'float32') => declare('input', name, shape, dtype),
      state: (name, shape) => declare('state', name, shape, 'float32'),
      weights: (name, shape) => declare('weights', name, shape, 'float32'),
      matrix(name, form) {
        const { rows, columns, precision } = form;
        const packed = declare('weights', name, packedShape(form), 'float32', { rows, columns, precision });
        return { rows, columns, precision, packed };
      },
      update(name, value) {
        const spec = specs.get(name);
        if (spec?.kind !== 'state') throw new TypeError(`"${name}" can't be updated: it is not declared as a state.`);
        if (updates.has(name)) throw new TypeError(`The state "${name}" is updated twice.`);
        if (value.dtype !== 'float32' || !sameShape(value.shape, spec.shape)) {
          throw new TypeError(`The state "${name}" is float32 [${spec.shape}], not ${value.dtype} [${value.shape}].`);
        }
        updates.set(name, tf.keep(tf.clone(value)));
      },
    });
    const outputs = new Map(Object.entries(results));
    for (const [name, value] of outputs) {
      if (!(value instanceof tf.Tensor)) throw new TypeError(`The output "${name}" is not a tensor.`);
    }
    return { specs, updates, outputs };
  } finally {
    for (const tensor of [...tensors.values(), ...updates.values()]) release(tensor);
  }
}

/** Undoes `tf.keep`: the tensor belongs to the current scope again. */
export function release(tensor: Tensor): void {
  tensor.kept = false;
  (tf.engine() as unknown as { track(tensor: Tensor): void }).track(tensor);
}

export function specsOf(tensors: ReadonlyMap<string, Tensor>): Map<string, TensorSpec> {
  return new Map([...tensors].map(([name, { shape, dtype }]) => [name, { shape, dtype: dtype as DType }]));
}

function overlap(a: Data, b: Data): boolean {
  return (
    a.buffer === b.buffer && a.byteOffset < b.byteOffset + b.byteLength && b.byteOffset < a.byteOffset + a.byteLength
  );
}

/**
 * Makes a binding. `prepare` gets the arrays of the used operands and then of the outputs, and returns what runs
 * on them.
 */
export function makeBinding(
  { operands, outputs: outputSpecs }: Pick<Program, 'operands' | 'outputs'>,
  updated: readonly string[],
  given: Record<string, Data>,
  prepare: (arrays: readonly Data[]) => () => void,
): Binding {
  const names: string[] = [];
  const arrays: Data[] = [];
  for (const [name, { kind, shape, dtype, used }] of operands) {
    if (!used) continue;
    const array: unknown = given[name];
    const type = ARRAY_TYPES[dtype];
    if (array === undefined) throw new TypeError(`No array is bound to the ${kind} "${name}".`);
    if (!(array instanceof type)) throw new TypeError(`The ${kind} "${name}" needs an array of the type ${type.name}.`);
    if (array.length !== lengthOf(shape)) {
      throw new RangeError(
        `The ${kind} "${name}" of shape [${shape}] needs ${lengthOf(shape)} values, not ${array.length}.`,
      );
    }
    names.push(name);
    arrays.push(array);
  }
  for (const state of updated) {
    const other = names.find((name) => name !== state && overlap(given[name], given[state]));
    if (other)
      throw new RangeError(`The state "${state}" is updated in place, so it can't share memory with "${other}".`);
  }
  const outputs: Record<string, Data> = {};
  for (const [name, { shape, dtype }] of outputSpecs) {
    outputs[name] = new ARRAY_TYPES[dtype](lengthOf(shape));
    names.push(name);
    arrays.push(outputs[name]);
  }

  const lengths = arrays.map((array) => array.length);
  const execute = prepare(arrays);
  return {
    outputs,
    run() {
      // The addon holds the arrays' addresses. A buffer never moves, but it can be taken away.
      for (let i = 0; i < arrays.length; i++) {
        if (arrays[i].length !== lengths[i]) {
          throw new TypeError(`The buffer of "${names[i]}" was detached or resized after it was bound.`);
        }
      }
      execute();
    },
  };
}
