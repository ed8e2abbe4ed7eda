import { lengthOf } from '../core/arrays.js';
import { ARRAY_TYPES, type Data } from './instructions.js';
import {
  type Build,
  callBuild,
  makeBinding,
  type OperandSpec,
  type Program,
  type ProgramShapes,
  specsOf,
} from './program.js';
import { tf } from './tf.js';
import { onJavaScriptBackend } from './trace.js';

/** A tensor of a copy of the values. Without the copy, a result could alias a state that is about to be updated. */
function toTensor(values: Data, { shape, dtype }: OperandSpec) {
  const copy = dtype === 'bool' ? values.map((value) => Number(value !== 0)) : values.slice();
  return tf.tensor(copy, shape as number[], dtype);
}

/** A program that calls `build` on every run, on TF.js's JavaScript backend. */
export function eagerProgram(build: Build): Program {
  let shapes!: ProgramShapes;
  let updated: string[] = [];
  // A run on zeros finds the operands and the shapes of the outputs.
  onJavaScriptBackend(() => {
    const zeros = (_: string, spec: OperandSpec) => toTensor(new ARRAY_TYPES[spec.dtype](lengthOf(spec.shape)), spec);
    const { specs, outputs, updates } = callBuild(build, zeros);
    shapes = { operands: specs, outputs: specsOf(outputs) };
    updated = [...updates.keys()];
  });

  function run(operands: ReadonlyMap<string, Data>, results: readonly Data[]): void {
    const { outputs, updates } = callBuild(build, (name, spec) => toTensor(operands.get(name) as Data, spec));
    [...outputs].forEach(([name, tensor], i) => {
      if (tensor.size !== results[i].length)
        throw new RangeError(`The shape of the output "${name}" changed between runs.`);
      results[i].set(tensor.dataSync());
    });
    for (const [name, tensor] of updates) operands.get(name)?.set(tensor.dataSync());
  }

  return {
    ...shapes,
    bind: (given) =>
      makeBinding(shapes, updated, given, (arrays) => {
        const operands = new Map([...shapes.operands.keys()].map((name, i) => [name, arrays[i]]));
        return () => onJavaScriptBackend(() => run(operands, arrays.slice(operands.size)));
      }),
  };
}
