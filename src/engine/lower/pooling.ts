// TF.js's two-dimensional pooling.
import { lengthOf } from '../../core/arrays.js';
import { map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import { REDUCE_KINDS } from '../instructions.js';
import { tf } from '../tf.js';
import { denseStrides, type View } from '../view.js';
import { only, type Rules } from './rule.js';
import {
  checkGradient,
  type Four,
  type Geometry,
  grids,
  type Pair,
  padImages,
  resultShape,
  spreadOverImages,
  type WindowAttrs,
} from './windows.js';

interface Attrs extends WindowAttrs {
  filterSize: Pair;
}

const MAX = REDUCE_KINDS.indexOf('max');
const SUM = REDUCE_KINDS.indexOf('sum');

function geometry(x: View, { filterSize, strides, pad, dimRoundingMode }: Attrs): Geometry {
  return tf.backend_util.computePool2DInfo(x.shape as Four, filterSize, strides, 1, pad, dimRoundingMode);
}

const padded = (graph: Graph, kind: number, x: View, g: Geometry) =>
  graph.dense(padImages(graph, only(x), g, kind === MAX ? -Infinity : 0));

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
    // Padding is not counted.
    const ones = graph.fill(1, x.shape.with(0, 1));
    return map(graph, 'div', [sums, pool(graph, SUM, ones, geometry(ones, attrs))]);
  },
  MaxPoolGrad(graph, { dy, input }, attrs: Attrs) {
    const g = geometry(input, attrs);
    if (lengthOf(checkGradient(dy, g).shape) === 0) return graph.fill(0, input.shape);
    const inputs = [graph.dense(only(dy)), padded(graph, MAX, input, g), pool(graph, MAX, input, g)];
    return spreadOverImages(graph, g, { op: 'poolGrad', kind: MAX, inputs });
  },
  AvgPoolGrad(graph, { dy, input }, attrs: Attrs) {
    const g = geometry(input, attrs);
    if (lengthOf(checkGradient(dy, g).shape) === 0) return graph.fill(0, input.shape);
    // TF.js's gradient does count the padding.
    const share = map(graph, 'div', [only(dy), graph.fill(g.filterHeight * g.filterWidth)]);
    return spreadOverImages(graph, g, { op: 'poolGrad', kind: SUM, inputs: [graph.dense(share)] });
  },
};
