import type { Graph } from '../graph.js';
import type { DType } from '../instructions.js';
import { tf } from '../tf.js';
import { Unsupported, type View } from '../view.js';

/** A kernel's inputs by name. Those of a kernel that takes a list are named by position. */
export type Inputs = Readonly<Record<string, View>>;

/** Records one TF.js kernel. Each rule declares the attributes that TF.js passes to its kernel. */
export type Rule = (graph: Graph, inputs: Inputs, attrs: never) => View | View[];

export type Rules = Readonly<Record<string, Rule>>;

export type Axes = number | number[] | null | undefined;

/** Axes counted from the front. None means all. */
export function parseAxes(axes: Axes, x: View): number[] {
  return tf.util.parseAxisParam(axes as number[], x.shape as number[]);
}

/** Returns x if it has one of the types, which is float32 unless given. */
export function only(x: View, ...dtypes: DType[]): View {
  if (dtypes.length > 0 ? dtypes.includes(x.dtype) : x.dtype === 'float32') return x;
  throw new Unsupported(x.dtype);
}
