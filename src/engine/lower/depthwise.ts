// TF.js's depthwise convolutions. They do too little arithmetic to gain from a matrix product, so they are lowered to
// element-wise products and sums over a view of the windows.
import { lengthOf } from '../../core/arrays.js';
import { map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import { tf } from '../tf.js';
import { restride, type Shape, slice, type View } from '../view.js';
import { reduce } from './reductions.js';
import { type Rules, requireType } from './rule.js';
import {
  checkGradient,
  type Geometry,
  grids,
  imageShape,
  paddedBounds,
  padImages,
  resultShape,
  type Shape4D,
  type Size2D,
  type WindowAttrs,
} from './windows.js';

interface Attrs extends WindowAttrs {
  dilations?: Size2D;
}

function geometry(input: Shape, filter: Shape, { strides, dilations, pad, dimRoundingMode }: Attrs): Geometry {
  const { computeConv2DInfo } = tf.backend_util;
  return computeConv2DInfo(input as Shape4D, filter as Shape4D, strides, dilations ?? 1, pad, dimRoundingMode, true);
}

/** A view of every window, with the axes [image, row, column, the window's row, its column, channel, 1]. */
function windowsOf(images: View, g: Geometry): View {
  const { windows, taps } = grids(g, images.strides);
  const pairs = [...windows, ...taps, 1, 0];
  const [shape, strides] = [0, 1].map((side) => pairs.filter((_, i) => i % 2 === side));
  return restride(images, shape, strides);
}

/** Reshapes a result's gradient to the axes of `windowsOf`. The last axis runs over the filters of one channel. */
function perWindow(graph: Graph, dy: View, g: Geometry): View {
  const shape = [...dy.shape.slice(0, 3), 1, 1, g.inChannels, g.filterShape[3]];
  return graph.reshape(checkGradient(requireType(dy), g), shape);
}

const sumOfProducts = (graph: Graph, a: View, b: View, axis: number[]) =>
  reduce(graph, 'sum', map(graph, 'mul', [requireType(a), requireType(b)]), { axis });

export const depthwiseRules: Rules = {
  DepthwiseConv2dNative(graph, { x, filter }, attrs: Attrs) {
    const g = geometry(x.shape, filter.shape, attrs);
    const shape = resultShape(g);
    return graph.reshape(sumOfProducts(graph, windowsOf(padImages(graph, x, g), g), filter, [3, 4]), shape);
  },
  DepthwiseConv2dNativeBackpropFilter(graph, { x, dy }, attrs: Attrs & { filterShape: Shape }) {
    const g = geometry(x.shape, attrs.filterShape, attrs);
    return sumOfProducts(graph, perWindow(graph, dy, g), windowsOf(padImages(graph, x, g), g), [0, 1, 2]);
  },
  DepthwiseConv2dNativeBackpropInput(graph, { dy, filter }, attrs: Attrs & { inputShape: Shape }) {
    const g = geometry(attrs.inputShape, filter.shape, attrs);
    const contributions = sumOfProducts(graph, perWindow(graph, dy, g), filter, [6]);
    const { shape, begin } = paddedBounds(g);
    // Taking the windows of an image of pixel indices gives the pixel that each contribution is added to.
    const pixelShape = shape.with(3, 1);
    const numbers = Int32Array.from({ length: lengthOf(pixelShape) }, (_, i) => i);
    const pixels = graph.constant(numbers, pixelShape, 'int32');
    const ids = graph.dense(windowsOf(pixels, { ...g, inChannels: 1 }));
    const params = [lengthOf(ids.shape), g.inChannels, numbers.length];
    const step = { op: 'segmentSum', kind: 0, inputs: [graph.dense(contributions), ids], params } as const;
    return slice(graph.compute(step, shape, 'float32'), begin, imageShape(g));
  },
};
