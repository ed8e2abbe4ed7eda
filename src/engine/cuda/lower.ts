// The launches that each kind of instruction becomes.
import { lengthOf } from '../../core/arrays.js';
import { type Op, REDUCE_KINDS } from '../instructions.js';
import type { BufferRef, Step } from '../view.js';
import { type Commands, type Grid, launchOf } from './commands.js';
import { CONSTANTS, type KernelName } from './kernels.js';
import {
  gridsOf,
  lowerConvolution,
  lowerConvolutionGradient,
  lowerCopy,
  lowerProduct,
  scatterWindows,
} from './lower-products.js';
import { lowerAttention, lowerAttentionGradient, lowerLinear, lowerLogProbs } from './lower-transformer.js';

const { THREADS, SCATTER_MAX, SCATTER_SUM } = CONSTANTS;
/** One thread reduces an axis of up to this length. */
const SHORT_AXIS = 32;
/** A thread takes at most this many elements of a long axis. The pieces that this makes are then reduced in turn. */
const ELEMENTS_PER_THREAD = 64;

type Lowering = (to: Commands, step: Step) => void;

/** A step that is one launch on its own references. `plan` gives the grid and the parameters. */
const single =
  (kernel: KernelName, plan: (step: Step) => [Grid, readonly number[]]): Lowering =>
  (to, step) =>
    to.add(step, launchOf(kernel, ...plan(step)), step.outputs, step.inputs, { pointwise: step.pointwise });

const perElement = (kernel: KernelName): Lowering => single(kernel, ({ params }) => [{ threads: params[0] }, params]);

const normalize = (isGradient: boolean): Lowering =>
  single('normalize_rows', ({ kind, params }) => [{ blocks: params[0] }, [...params, kind, Number(isGradient)]]);

function reduce(to: Commands, step: Step, kind: number, x: BufferRef, length: number): void {
  const [outer, , inner] = step.params;
  const width = length <= SHORT_AXIS ? THREADS : Math.min(32, 2 ** Math.ceil(Math.log2(inner)));
  const findsIndex = REDUCE_KINDS[kind].startsWith('arg');
  const span = findsIndex ? length : Math.min(length, (THREADS / width) * ELEMENTS_PER_THREAD);
  const pieces = Math.ceil(length / span);
  const out = pieces > 1 ? to.scratch(outer * pieces * inner) : step.outputs[0];
  const blocks = Math.ceil((outer * pieces * inner) / width);
  to.add(step, launchOf('reduce', { blocks }, [kind, outer, length, inner, span, width]), [out], [x]);
  if (pieces > 1)
    reduce(to, step, REDUCE_KINDS[kind] === 'sumSquares' ? REDUCE_KINDS.indexOf('sum') : kind, out, pieces);
}

export const LOWERINGS: Record<Op, Lowering> = {
  copy: lowerCopy,
  map: (to, step) => void to.steps.push(step),
  reduce: (to, step) => reduce(to, step, step.kind, step.inputs[0], step.params[1]),
  scan: single('scan', ({ kind, params }) => [{ threads: params[0] * params[2] }, [kind, ...params]]),
  product: lowerProduct,
  gather: single('gather', ({ params }) => [{ threads: lengthOf(params.toSpliced(2, 1)) }, params]),
  segmentSum: single('segment_sum', ({ params }) => [{ blocks: params[2] }, params]),
  adam: perElement('adam'),
  fromBytes: perElement('from_bytes'),
  toBytes: perElement('to_bytes'),
  linear: lowerLinear,
  logProbs: lowerLogProbs,
  norm: normalize(false),
  normGrad: normalize(true),
  rotate: single('rotate_pairs', ({ kind, params }) => [{ threads: lengthOf(params) }, [...params, kind]]),
  attention: lowerAttention,
  attentionGrad: lowerAttentionGradient,
  convolve: lowerConvolution,
  convolveGrad: lowerConvolutionGradient,
  pool: single('pool', (step) => [{ threads: gridsOf(step).m * gridsOf(step).n }, step.params.with(12, step.kind)]),
  poolGrad: (to, step) =>
    scatterWindows(to, step, step.inputs, REDUCE_KINDS[step.kind] === 'max' ? SCATTER_MAX : SCATTER_SUM),
};
