// TF.js's two-dimensional pooling.
import { lengthOf } from '../../core/arrays.js';
import { map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import { REDUCE_KINDS } from '../instructions.js';
import { tf } from '../tf.js';
import { denseStrides, type View } from '../view.js';
import { type Rules, requireType } from './rule.js';
import {
  checkGradient,
  type Geometry,
  grids,
  padImages,
  resultShape,
  type Shape4D,
  type Size2D,
  scatterToImages,
  type WindowAttrs,
} from './windows.js';

interface Attrs extends WindowAttrs {
  filterSize: Size2D;
}

const MAX = REDUCE_KINDS.indexOf('max');
const SUM = REDUCE_KINDS.indexOf('sum');

function geometry(x: View, { filterSize, strides, pad, dimRoundingMode }: Attrs): Geometry {
  return tf.backend_util.computePool2DInfo(x.shape as Shape4D, filterSize, strides, 1, pad, dimRoundingMode);
}

const padded = (graph: Graph, kind: number, x: View, g: Geometry) =>
  graph.dense(padImages(graph, requireType(x), g, kind === MAX ? -Infinity : 0));

function pool(graph: Graph, kind: number, x: View, g: Geometry): View {
  const images = padded(graph, kind, x, g);
  const { windows, taps } = grids(g, denseStrides(images.shape));
  const params = [...windows, ...taps, g.outChannels];
  return graph.compute({ op: 'pool', kind, inputs: [images], params }, resultShape(g), 'float32');
}

export const poolingRules: Rules = {
  MaxPool: (graph, { x }, attrs: Attrs) => pool(graph, MAX, x, geometry(x, attrs)),
  AvgPool(graph, { x }, attrs: Attrs) {
    const g = geometry(x, attrs);
    const sums = pool(graph, SUM, x, g);
    // The average leaves padding out, so each sum is divided by the number of real pixels in its window.
    const ones = graph.fill(1, x.shape.with(0, 1));
    return map(graph, 'div', [sums, pool(graph, SUM, ones, geometry(ones, attrs))]);
  },
  MaxPoolGrad(graph, { dy, input }, attrs: Attrs) {
    const g = geometry(input, attrs);
    if (lengthOf(checkGradient(dy, g).shape) === 0) return graph.fill(0, input.shape);
    const inputs = [graph.dense(requireType(dy)), padded(graph, MAX, input, g), pool(graph, MAX, input, g)];
    return scatterToImages(graph, g, { op: 'poolGrad', kind: MAX, inputs });
  },
  AvgPoolGrad(graph, { dy, input }, attrs: Attrs) {
    const g = geometry(input, attrs);
    if (lengthOf(checkGradient(dy, g).shape) === 0) return graph.fill(0, input.shape);
    // Unlike the forward pass, TF.js's gradient counts the padding, and this matches it.
    const perElement = map(graph, 'div', [requireType(dy), graph.fill(g.filterHeight * g.filterWidth)]);
    return scatterToImages(graph, g, { op: 'poolGrad', kind: SUM, inputs: [graph.dense(perElement)] });
  },
};
