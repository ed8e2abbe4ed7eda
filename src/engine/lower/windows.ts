// The windows that convolutions and pooling slide over NHWC images, in the form that native/windows.h reads.
import type { backend_util } from '@tensorflow/tfjs-core';
import type { Graph } from '../graph.js';
import { denseStrides, type Shape, type Step, sameShape, slice, Unsupported, type View } from '../view.js';

export type Geometry = backend_util.Conv2DInfo;
export type Shape4D = [number, number, number, number];
export type Size2D = number | [number, number];

export interface WindowAttrs {
  strides: Size2D;
  pad: 'valid' | 'same' | number | backend_util.ExplicitPadding;
  dimRoundingMode?: 'floor' | 'round' | 'ceil';
}

export const imageShape = (g: Geometry): Shape => [g.batchSize, g.inHeight, g.inWidth, g.inChannels];

export function resultShape(g: Geometry): Shape {
  if (g.outHeight < 0 || g.outWidth < 0) {
    throw new Error(
      `A window of ${g.effectiveFilterHeight}×${g.effectiveFilterWidth} does not fit an image of ` +
        `${g.inHeight}×${g.inWidth}.`,
    );
  }
  return [g.batchSize, g.outHeight, g.outWidth, g.outChannels];
}

/** Returns dy if it has the result's shape. TF.js's gradients ignore `dimRoundingMode`, and may then have another. */
export function checkGradient(dy: View, g: Geometry): View {
  if (sameShape(dy.shape, resultShape(g))) return dy;
  throw new Unsupported(`a gradient of shape [${dy.shape}] for a result of shape [${resultShape(g)}]`);
}

/** The shape of the padded images, which hold every window, and where the image begins in them. */
export function paddedBounds(g: Geometry): { shape: Shape; begin: Shape } {
  const { top, left } = g.padInfo;
  if (top < 0 || left < 0) throw new Unsupported('a negative padding');
  const height = Math.max(top + g.inHeight, (g.outHeight - 1) * g.strideHeight + g.effectiveFilterHeight);
  const width = Math.max(left + g.inWidth, (g.outWidth - 1) * g.strideWidth + g.effectiveFilterWidth);
  return { shape: [g.batchSize, height, width, g.inChannels], begin: [0, top, left, 0] };
}

/** Copies images into padded ones, so that the kernels need no checks at the edges. */
export function padImages(graph: Graph, x: View, g: Geometry, value = 0): View {
  const { shape, begin } = paddedBounds(g);
  return graph.pad(x, begin, shape, value);
}

/** The (length, stride) pairs that locate each window, and each element (tap) of one, in images with these strides. */
export function grids(g: Geometry, [image, row, column, channel]: readonly number[]) {
  // A stride that is never taken may not fit 32 bits.
  const axis = (length: number, stride: number) => [length, length > 1 ? stride : 0];
  return {
    windows: [
      g.batchSize,
      image,
      ...axis(g.outHeight, row * g.strideHeight),
      ...axis(g.outWidth, column * g.strideWidth),
    ],
    taps: [g.filterHeight, row * g.dilationHeight, g.filterWidth, column * g.dilationWidth, g.inChannels, channel],
  };
}

/** Records a step that adds into the windows of padded images, and returns its result without the padding. */
export function scatterToImages(graph: Graph, g: Geometry, step: Pick<Step, 'op' | 'kind' | 'inputs'>): View {
  const { shape, begin } = paddedBounds(g);
  const { windows, taps } = grids(g, denseStrides(shape));
  const padded = graph.compute({ ...step, params: [...windows, ...taps, g.outChannels] }, shape, 'float32');
  return slice(padded, begin, imageShape(g));
}
