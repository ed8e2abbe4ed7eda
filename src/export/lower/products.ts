// TF.js's matrix products, convolutions and pooling.
import { lengthOf } from '../../core/arrays.js';
import { broadcastShapes } from '../../engine/elementwise.js';
import { tf } from '../../engine/index.js';
import type { Geometry, Shape4D, Size2D, WindowAttrs } from '../../engine/lower/windows.js';
import { broadcast, type Node, type NodeOf, reshape, transpose, unsupported } from '../node.js';
import { biasAndActivate, type FusedAttrs } from './arithmetic.js';
import type { Rule, Rules } from './rule.js';

interface ProductAttrs {
  transposeA?: boolean;
  transposeB?: boolean;
}

interface ConvAttrs extends WindowAttrs {
  dataFormat?: 'NHWC' | 'NCHW';
  dilations?: Size2D;
}

function transposed(x: Node): Node {
  const axes = x.shape.map((_, axis) => axis);
  return transpose(x, [...axes.slice(0, -2), axes.length - 1, axes.length - 2]);
}

function matMul(left: Node, right: Node, { transposeA, transposeB }: ProductAttrs): Node {
  const [a, b] = [transposeA ? transposed(left) : left, transposeB ? transposed(right) : right];
  const [[m, k], [, n]] = [a.shape.slice(-2), b.shape.slice(-2)];
  const outer = broadcastShapes(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const batch = lengthOf(outer);
  const stacked = (x: Node, ...size: number[]) => reshape(broadcast(x, [...outer, ...size]), [batch, ...size]);
  // If `b` is a single matrix, the batch of `a` can be flattened into rows.
  const inputs =
    lengthOf(b.shape) === k * n
      ? [reshape(a, [batch * m, k]), reshape(b, [k, n])]
      : [stacked(a, m, k), stacked(b, k, n)];
  return reshape({ op: 'product', inputs, shape: inputs[0].shape.with(-1, n) }, [...outer, m, n]);
}

function windowNode(kind: NodeOf<'window'>['kind'], inputs: Node[], g: Geometry): Node {
  const window = {
    size: [g.filterHeight, g.filterWidth],
    strides: [g.strideHeight, g.strideWidth],
    dilations: [g.dilationHeight, g.dilationWidth],
    pads: [g.padInfo.top, g.padInfo.left],
  } as const;
  return { op: 'window', kind, window, inputs, shape: [g.batchSize, g.outHeight, g.outWidth, g.outChannels] };
}

function convolve(kind: 'convolve' | 'depthwise', x: Node, filter: Node, attrs: ConvAttrs): Node {
  const { strides, dilations, pad, dimRoundingMode, dataFormat } = attrs;
  const isChannelsFirst = kind === 'convolve' && dataFormat === 'NCHW';
  const images = isChannelsFirst ? transpose(x, [0, 2, 3, 1]) : x;
  const [imageShape, filterShape] = [images.shape as Shape4D, filter.shape as Shape4D];
  const { computeConv2DInfo } = tf.backend_util;
  const g = computeConv2DInfo(
    imageShape,
    filterShape,
    strides,
    dilations ?? 1,
    pad,
    dimRoundingMode,
    kind === 'depthwise',
  );
  const result =
    filter.op === 'constant'
      ? windowNode(kind, [images, filter], g)
      : unsupported('a convolution whose filter depends on the observation', g.outShape);
  return isChannelsFirst ? transpose(result, [0, 3, 1, 2]) : result;
}

const pooling =
  (kind: 'max' | 'mean'): Rule =>
  ({ x }, { filterSize, strides, pad, dimRoundingMode }: WindowAttrs & { filterSize: Size2D }) =>
    windowNode(
      kind,
      [x],
      tf.backend_util.computePool2DInfo(x.shape as Shape4D, filterSize, strides, 1, pad, dimRoundingMode),
    );

export const productRules: Rules = {
  BatchMatMul: ({ a, b }, attrs: ProductAttrs) => matMul(a, b, attrs),
  _FusedMatMul: ({ a, b, bias, preluActivationWeights }, attrs: ProductAttrs & FusedAttrs) =>
    biasAndActivate(matMul(a, b, attrs), bias, preluActivationWeights, attrs),
  Conv2D: ({ x, filter }, attrs: ConvAttrs) => convolve('convolve', x, filter, attrs),
  FusedConv2D({ x, filter, bias, preluActivationWeights }, attrs: ConvAttrs & FusedAttrs) {
    const perChannel = (node: Node | undefined) =>
      attrs.dataFormat === 'NCHW' && node?.shape.length === 1 ? reshape(node, [node.shape[0], 1, 1]) : node;
    const product = convolve('convolve', x, filter, attrs);
    return biasAndActivate(product, perChannel(bias), perChannel(preluActivationWeights), attrs);
  },
  DepthwiseConv2dNative: ({ x, filter }, attrs: ConvAttrs) => convolve('depthwise', x, filter, attrs),
  MaxPool: pooling('max'),
  AvgPool: pooling('mean'),
};
