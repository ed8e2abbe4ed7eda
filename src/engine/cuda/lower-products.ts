// The launches of products and convolutions. A convolution is a gather of its windows, and a product.
import { lengthOf } from '../../core/arrays.js';
import { copyStep } from '../graph.js';
import { MAP_KINDS, type MapKind, PRODUCT_KINDS } from '../instructions.js';
import { type BufferRef, denseStrides, type Step } from '../view.js';
import { type Commands, launchOf } from './commands.js';
import type { BlasOperand } from './driver.js';
import { CONSTANTS } from './kernels.js';

/** A product of fewer multiply-adds than this is not worth a call of cuBLAS. */
const MIN_BLAS_WORK = 4096;

/** How BLAS describes matrices with these strides, if it can. The stride of an axis of length 1 is free. */
function blasOperand(rows: number, columns: number, [stride, down, across]: number[]): BlasOperand | undefined {
  if (stride < 0) return undefined;
  if ((across === 1 || columns === 1) && (down >= columns || rows === 1))
    return { isTransposed: false, leading: rows === 1 ? columns : down, stride };
  if ((down === 1 || rows === 1) && (across >= rows || columns === 1))
    return { isTransposed: true, leading: columns === 1 ? rows : across, stride };
  return undefined;
}

/** `params` are those of a product: batch, m, n, k, a's three strides and b's three. */
function multiply(to: Commands, origin: Step, out: BufferRef, factors: BufferRef[], params: readonly number[]): void {
  const [batch, m, n, k] = params;
  const [a, b] = [blasOperand(m, k, params.slice(4, 7)), blasOperand(k, n, params.slice(7))];
  const command =
    a && b && batch * m * n * k >= MIN_BLAS_WORK
      ? { batch, m, n, k, a, b, isBfloat16: false, accumulates: false }
      : launchOf('product', { threads: batch * m * n }, params);
  to.add(origin, command, [out], factors);
}

/** A product with the epilogues of `step`. Those become element-wise steps again, to join the chain after them. */
function multiplyWithEpilogue(to: Commands, step: Step, factors: BufferRef[], params: readonly number[]): void {
  const [rows, columns] = [params[0] * params[1], params[2]];
  const kind = PRODUCT_KINDS[step.kind];
  const operand = step.inputs.at(2);
  // Each element-wise step has a kind, a function from the result so far to its inputs, and those inputs' strides.
  const maps: [MapKind, (x: BufferRef) => BufferRef[], number[]][] = [];
  if (operand && kind === 'reluGrad') maps.push([kind, (x) => [operand, x], [columns, 1, columns, 1]]);
  else if (operand) maps.push(['add', (x) => [x, operand], [columns, 1, 0, 1]]);
  if (kind === 'relu') maps.push([kind, (x) => [x], [columns, 1]]);
  const results = [...maps.map(() => to.scratch(rows * columns)), step.outputs[0]];
  multiply(to, step, results[0], factors, params);
  for (const [i, [name, inputsOf, strides]] of maps.entries()) {
    to.steps.push({
      op: 'map',
      kind: MAP_KINDS.indexOf(name),
      outputs: [results[i + 1]],
      inputs: inputsOf(results[i]),
      params: [rows, columns, ...strides],
    });
  }
}

export function lowerCopy(to: Commands, step: Step): void {
  const [rank, ...flat] = step.params;
  const axes = Array.from({ length: rank }, (_, axis) => flat.slice(3 * axis, 3 * axis + 3));
  // Neighbouring threads write neighbouring elements.
  axes.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  const elements = lengthOf(axes.map(([length]) => length));
  to.add(
    step,
    launchOf('copy_strided', { threads: elements }, [elements, rank, ...axes.flat()]),
    step.outputs,
    step.inputs,
  );
}

export function lowerProduct(to: Commands, step: Step): void {
  multiplyWithEpilogue(to, step, step.inputs.slice(0, 2), step.params);
}

const lengthsOf = (grids: readonly number[]): number[] => grids.filter((_, i) => i % 2 === 0);

/** The two grids of a step, as in native/plan.h, with the number of positions in each, and the result's channels. */
export function gridsOf({ params }: Step) {
  const [first, second] = [params.slice(0, 6), params.slice(6, 12)];
  return { first, second, m: lengthOf(lengthsOf(first)), k: lengthOf(lengthsOf(second)), n: params[12] };
}

export function lowerConvolution(to: Commands, step: Step): void {
  const [x, filter] = step.inputs;
  const { first, second, m, k, n } = gridsOf(step);
  const grids = [...first, ...second];
  // A filter's gradient has the grids swapped, so it reads the forward pass's windows as their transpose.
  const transposed = to.find(`windows ${[...second, ...first]}`, [x]);
  const windows =
    transposed ??
    to.once(`windows ${grids}`, [x], m * k, (scratch) => {
      const shape = lengthsOf(grids);
      const from = { ...x, shape, strides: grids.filter((_, i) => i % 2 === 1), dtype: 'float32' } as const;
      lowerCopy(to, copyStep({ ...from, ...scratch, strides: denseStrides(shape) }, from));
    });
  multiplyWithEpilogue(to, step, [windows, filter], [1, m, n, k, 0, ...(transposed ? [1, m] : [k, 1]), 0, n, 1]);
}

export function scatterWindows(to: Commands, step: Step, inputs: readonly BufferRef[], mode: number): void {
  const grids = step.params.slice(0, 12);
  to.add(step, launchOf('scatter_windows', { threads: grids[0] * grids[1] }, [...grids, mode]), step.outputs, inputs);
}

export function lowerConvolutionGradient(to: Commands, step: Step): void {
  const { m: windows, k: taps, n: channels } = gridsOf(step);
  const byTap = to.scratch(windows * taps);
  multiply(to, step, byTap, [...step.inputs], [1, windows, taps, channels, 0, channels, 1, 0, 1, channels]);
  scatterWindows(to, step, [byTap], CONSTANTS.SCATTER_TAPS);
}
