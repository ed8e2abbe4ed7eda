import type { Graph } from '../graph.js';
import type { DType } from '../instructions.js';
import { tf } from '../tf.js';
import { Unsupported, type View } from '../view.js';

/** A kernel's inputs by name. If the kernel takes a list, the names are the indices. */
export type Inputs = Readonly<Record<string, View>>;

/** Records one TF.js kernel. Each rule declares the attributes that TF.js passes to its kernel. */
export type Rule = (graph: Graph, inputs: Inputs, attrs: never) => View | View[];

export type Rules = Readonly<Record<string, Rule>>;

export type Axes = number | number[] | null | undefined;

/** Turns negative axes into positive ones. Null or undefined means all axes. */
export function parseAxes(axes: Axes, x: View): number[] {
  return tf.util.parseAxisParam(axes as number[], x.shape as number[]);
}

/** Returns x if it has one of `dtypes`, or float32 if none is given. Otherwise throws `Unsupported`. */
export function requireType(x: View, ...dtypes: DType[]): View {
  if (dtypes.length > 0 ? dtypes.includes(x.dtype) : x.dtype === 'float32') return x;
  throw new Unsupported(x.dtype);
}
