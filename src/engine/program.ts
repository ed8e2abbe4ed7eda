// What compiled and eager programs share: their interface, how operands are declared, and how bound arrays are checked.
import { lengthOf } from '../core/arrays.js';
import { type Matrix, type MatrixForm, packedShape } from './frozen.js';
import { ARRAY_TYPES, type Data, type DType } from './instructions.js';
import { type Tensor, tf } from './tf.js';
import { type Shape, sameShape } from './view.js';

/** How a function declares its operands while it is traced. Asking for the same name again gives the same tensor. */
export interface Operands {
  /** An operand that is read anew on each run. */
  input(name: string, shape: readonly number[], dtype?: DType): Tensor;
  /** An operand that `update` may overwrite in place. */
  state(name: string, shape: readonly number[]): Tensor;
  /** A read-only operand, which the addon never copies. Its array may be on shared memory. */
  weights(name: string, shape: readonly number[]): Tensor;
  /** Weights for `linear` and `tokenLogProbs`. Bind the `data` of a frozen matrix of this form. */
  matrix(name: string, form: MatrixForm): Matrix;
  /** Sets a state's value after the run. Every read in the run sees the old value. */
  update(name: string, value: Tensor): void;
}

/** The function that a program is compiled from. It declares its operands, and returns its outputs by name. */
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

export interface ProgramShapes {
  readonly operands: ReadonlyMap<string, OperandSpec>;
  readonly outputs: ReadonlyMap<string, TensorSpec>;
  /** The multiply-adds of its products and convolutions. Unknown for a program that runs eagerly. */
  readonly work?: number;
}

export interface Program extends ProgramShapes {
  /** Binds an array to each used operand, checking types and lengths once. Extra keys are ignored. */
  bind(arrays: Record<string, Data>): Binding;
}

export interface Binding {
  run(): void;
  /** The outputs by name. Every run overwrites the same arrays. */
  readonly outputs: Record<string, Data>;
}

/** Calls `build`, making each operand with `make` when it is first asked for. */
export function callBuild(build: Build, make: (name: string, spec: OperandSpec, form?: MatrixForm) => Tensor) {
  const specs = new Map<string, OperandSpec>();
  const tensors = new Map<string, Tensor>();
  const updates = new Map<string, Tensor>();

  function declare(kind: OperandSpec['kind'], name: string, shape: Shape, dtype: DType, form?: MatrixForm): Tensor {
    const declared = specs.get(name);
    if (!declared) {
      if (!shape.every((length) => Number.isInteger(length) && length >= 0) || !Object.hasOwn(ARRAY_TYPES, dtype)) {
        throw new TypeError(`The operand "${name}" can't be ${dtype} [${shape}].`);
      }
      const spec = { kind, shape: shape.slice(), dtype, used: true };
      specs.set(name, spec);
      // The tensor is kept, since it may be declared inside a `tidy` and asked for again outside it.
      tensors.set(name, tf.keep(make(name, spec, form)));
    } else if (declared.kind !== kind || declared.dtype !== dtype || !sameShape(declared.shape, shape)) {
      throw new TypeError(
        `The operand "${name}" is declared both as ${declared.kind} ${declared.dtype} [${declared.shape}] ` +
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
    for (const tensor of [...tensors.values(), ...updates.values()]) unkeep(tensor);
  }
}

/** Undoes `tf.keep`: the tensor belongs to the current scope again. */
export function unkeep(tensor: Tensor): void {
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
 * Checks the given arrays, allocates the outputs and makes a binding. `prepare` gets the arrays of the used operands
 * and then of the outputs, and returns the function that runs on them.
 */
export function makeBinding(
  { operands, outputs: outputSpecs }: ProgramShapes,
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
      // The addon holds the arrays' addresses. A buffer never moves, but it can be detached or resized.
      for (let i = 0; i < arrays.length; i++) {
        // Once Node 20 has optimised this loop on a resizable array, a detached one keeps its length, but no element.
        if (arrays[i].length !== lengths[i] || (arrays[i][0] === undefined && lengths[i] > 0)) {
          throw new TypeError(`The buffer of "${names[i]}" was detached or resized after it was bound.`);
        }
      }
      execute();
    },
  };
}
