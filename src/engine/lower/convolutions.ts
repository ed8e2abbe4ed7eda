// TF.js's two-dimensional convolutions.
import { lengthOf } from '../../core/arrays.js';
import { map } from '../elementwise.js';
import type { Graph } from '../graph.js';
import { tf } from '../tf.js';
import { permute, type Shape, type View } from '../view.js';
import { activate } from './arithmetic.js';
import { type Rules, requireType } from './rule.js';
import {
  checkGradient,
  type Geometry,
  grids,
  imageShape,
  padImages,
  resultShape,
  type Shape4D,
  type Size2D,
  scatterToImages,
  type WindowAttrs,
} from './windows.js';

interface Attrs extends WindowAttrs {
  dataFormat: 'NHWC' | 'NCHW';
  dilations?: Size2D;
}

function geometry(input: Shape, filter: Shape, attrs: Attrs): Geometry {
  const { strides, dilations = 1, pad, dimRoundingMode, dataFormat } = attrs;
  const { computeConv2DInfo, convertConv2DDataFormat } = tf.backend_util;
  const format = convertConv2DDataFormat(dataFormat);
  return computeConv2DInfo(
    input as Shape4D,
    filter as Shape4D,
    strides,
    dilations,
    pad,
    dimRoundingMode,
    false,
    format,
  );
}

const channelsLast = (x: View, { dataFormat }: Attrs) =>
  requireType(dataFormat === 'NCHW' ? permute(x, [0, 2, 3, 1]) : x);
const inFormat = (x: View, { dataFormat }: Attrs) => (dataFormat === 'NCHW' ? permute(x, [0, 3, 1, 2]) : x);

function convolve(graph: Graph, x: View, filter: View, attrs: Attrs): View {
  const g = geometry(x.shape, filter.shape, attrs);
  const shape = resultShape(g);
  if (lengthOf(shape) * lengthOf(x.shape) * lengthOf(filter.shape) === 0) return inFormat(graph.fill(0, shape), attrs);
  const images = padImages(graph, channelsLast(x, attrs), g);
  const { windows, taps } = grids(g, images.strides);
  const inputs = [images, graph.dense(requireType(filter))];
  const params = [...windows, ...taps, g.outChannels];
  return inFormat(graph.compute({ op: 'convolve', kind: 0, inputs, params }, shape, 'float32'), attrs);
}

export const convolutionRules: Rules = {
  Conv2D: (graph, { x, filter }, attrs: Attrs) => convolve(graph, x, filter, attrs),
  FusedConv2D(graph, inputs, attrs: Attrs & { activation?: string; leakyreluAlpha: number }) {
    const perChannel = (x: View) =>
      attrs.dataFormat === 'NCHW' && x.shape.length === 1 ? graph.reshape(x, [x.shape[0], 1, 1]) : x;
    const { x, filter, bias, preluActivationWeights } = inputs;
    const product = convolve(graph, x, filter, attrs);
    const sum = bias ? map(graph, 'add', [product, perChannel(requireType(bias))]) : product;
    const alpha = attrs.activation === 'prelu' ? perChannel(preluActivationWeights) : attrs.leakyreluAlpha;
    return activate(graph, attrs.activation ?? 'linear', sum, alpha);
  },
  Conv2DBackpropFilter(graph, { x, dy }, attrs: Attrs & { filterShape: Shape }) {
    const g = geometry(x.shape, attrs.filterShape, attrs);
    const gradient = checkGradient(channelsLast(dy, attrs), g);
    if (lengthOf(dy.shape) * lengthOf(x.shape) === 0) return graph.fill(0, attrs.filterShape);
    const images = padImages(graph, channelsLast(x, attrs), g);
    const { windows, taps } = grids(g, images.strides);
    const inputs = [images, graph.dense(gradient)];
    const params = [...taps, ...windows, g.outChannels];
    return graph.compute({ op: 'convolve', kind: 0, inputs, params }, attrs.filterShape, 'float32');
  },
  Conv2DBackpropInput(graph, { dy, filter }, attrs: Attrs & { inputShape: Shape }) {
    const g = geometry(attrs.inputShape, filter.shape, attrs);
    const gradient = checkGradient(channelsLast(dy, attrs), g);
    if (lengthOf(dy.shape) * lengthOf(filter.shape) === 0) return inFormat(graph.fill(0, imageShape(g)), attrs);
    const inputs = [graph.dense(gradient), graph.dense(requireType(filter))];
    return inFormat(scatterToImages(graph, g, { op: 'convolveGrad', kind: 0, inputs }), attrs);
  },
};
