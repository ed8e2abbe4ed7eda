import { lengthOf } from '../core/arrays.js';
import { encode, type Slot } from './encode.js';
import { type Data, type DType, MAX_RANK, OPS } from './instructions.js';
import { errorOfStatus, kernels } from './kernels.js';
import {
  broadcast,
  collapse,
  denseStrides,
  denseView,
  type GraphBuffer,
  isDense,
  isUniform,
  type Shape,
  type Step,
  sameShape,
  sliceAlong,
  tryReshape,
  Unsupported,
  type View,
} from './view.js';

const scratchBits = new Int32Array(1);
const scratchFloat = new Float32Array(scratchBits.buffer);

/** The value of a constant whose elements are all the same. */
export function uniformValue(x: View): number | undefined {
  if (!x.buffer.constant || !isUniform(x)) return undefined;
  scratchBits[0] = x.buffer.constant[x.offset];
  return x.dtype === 'int32' ? scratchBits[0] : scratchFloat[0];
}

/** A step that copies between two views of one shape. */
export function copyStep(to: View, from: View): Step {
  const axes = collapse(to.shape, [to.strides, from.strides]);
  if (axes.length > MAX_RANK) throw new Unsupported(`a copy of rank ${axes.length}`);
  // A loop over a few elements is mostly overhead, so if the last axis is short, the longest goes innermost.
  if (axes[axes.length - 1].length < 8) axes.sort((a, b) => a.length - b.length);
  const params = [axes.length];
  for (const { length, strides } of axes) params.push(length, strides[0], strides[1]);
  return { op: 'copy', kind: 0, outputs: [to], inputs: [from], params };
}

/** A step whose outputs have not been allocated yet. */
type Operation = Omit<Step, 'outputs'>;

/** Hashes an operation to find repeats; a collision only misses one. String keys would be a tenth of a trace's time. */
function hashOf({ op, kind, inputs, params }: Operation): number {
  const mix = (hash: number, word: number) => Math.imul(hash ^ (hash >>> 15) ^ word, 0x2c1b3c6d);
  let hash = mix(mix(1, OPS.indexOf(op)), kind);
  for (const param of params) hash = mix(hash, param);
  for (const { buffer, offset } of inputs) hash = mix(mix(hash, buffer.id), offset);
  return hash >> 2;
}

function isSameOperation(a: Operation, b: Operation): boolean {
  return (
    a.op === b.op &&
    a.kind === b.kind &&
    sameShape(a.params, b.params) &&
    a.inputs.every(({ buffer, offset }, i) => buffer === b.inputs[i].buffer && offset === b.inputs[i].offset)
  );
}

/** The steps of a trace, in order. A repeated operation reuses the first result, and constants are folded at once. */
export class Graph {
  readonly steps: Step[] = [];
  private bufferCount = 0;
  private readonly cached = new Map<number, { step: Operation; buffer: GraphBuffer }>();
  private readonly padded = new Map<string, View>();
  private readonly scalars = new Map<number, GraphBuffer>();

  buffer(size: number, constant?: Int32Array): GraphBuffer {
    if (size >= 2 ** 31) throw new RangeError(`A compiled tensor can have at most 2^31 - 1 elements, not ${size}.`);
    return { id: this.bufferCount++, size, constant, writers: [] };
  }

  /** A constant with the same value in every element. */
  fill(value: number, shape: Shape = [], dtype: DType = 'float32'): View {
    if (dtype === 'int32') scratchBits[0] = value;
    else scratchFloat[0] = dtype === 'bool' ? Number(value !== 0) : value;
    let buffer = this.scalars.get(scratchBits[0]);
    if (!buffer) {
      buffer = this.buffer(1, scratchBits.slice());
      this.scalars.set(scratchBits[0], buffer);
    }
    return broadcast(denseView(buffer, [], dtype), shape);
  }

  constant(values: Data, shape: Shape, dtype: DType): View {
    let same = 1;
    while (same < values.length && Object.is(values[same], values[0])) same++;
    if (same >= values.length) return this.fill(values[0] ?? 0, shape, dtype);
    const bits = new Int32Array(values.length);
    (dtype === 'int32' ? bits : new Float32Array(bits.buffer)).set(values);
    return denseView(this.buffer(bits.length, bits), shape, dtype);
  }

  /** Appends a step as it is, without folding constants or looking for a repeat. */
  push(step: Step): void {
    this.steps.push(step);
    for (const { buffer } of step.outputs) buffer.writers.push(step);
  }

  /** Records an operation with one output, and returns its result as a dense view. */
  compute(step: Operation, shape: Shape, dtype: DType): View {
    const size = lengthOf(shape);
    if (size === 0) return this.fill(0, shape, dtype);
    const { op, kind, inputs, params, pointwise, epilogue, streamedInputs } = step;
    const hash = hashOf(step);
    const earlier = this.cached.get(hash);
    if (earlier && isSameOperation(earlier.step, step)) return denseView(earlier.buffer, shape, dtype);
    const outputs = [{ buffer: this.buffer(size), offset: 0 }];
    const buffer = this.write(outputs[0].buffer, [
      { op, kind, outputs, inputs, params, pointwise, epilogue, streamedInputs },
    ]);
    this.cached.set(hash, { step, buffer });
    return denseView(buffer, shape, dtype);
  }

  /** Returns x if its elements are contiguous and row-major, and otherwise a copy in which they are. */
  dense(x: View): View {
    if (isDense(x)) return x;
    if (lengthOf(x.shape) === 0) return denseView(x.buffer, x.shape, x.dtype);
    return this.compute(copyStep({ ...x, strides: denseStrides(x.shape) }, x), x.shape, x.dtype);
  }

  reshape(x: View, shape: Shape): View {
    const view = tryReshape(x, shape);
    if (view) return view;
    const dense = this.dense(x);
    return denseView(dense.buffer, shape, x.dtype, dense.offset);
  }

  concat(pieces: readonly View[], axis: number): View {
    const { dtype } = pieces[0];
    const shape = pieces[0].shape.with(
      axis,
      pieces.reduce((sum, piece) => sum + piece.shape[axis], 0),
    );
    const filled = pieces.filter((piece) => lengthOf(piece.shape) > 0);
    if (filled.length <= 1) return filled[0] ?? this.fill(0, shape, dtype);
    const whole = denseView(this.buffer(lengthOf(shape)), shape, dtype);
    let start = 0;
    const steps = filled.map((piece) => {
      const place = sliceAlong(whole, axis, start, piece.shape[axis]);
      start += piece.shape[axis];
      return copyStep(place, piece);
    });
    return denseView(this.write(whole.buffer, steps), shape, dtype);
  }

  /**
   * Places x at `begin` in a larger tensor filled with `value`. Padding x again, as a gradient does, reuses the result.
   */
  pad(x: View, begin: Shape, shape: Shape, value: number): View {
    if (sameShape(x.shape, shape)) return x;
    const key = [x.buffer.id, x.offset, x.shape, x.strides, begin, shape, value, x.dtype].join(';');
    const cached = this.padded.get(key);
    if (cached) return cached;
    const whole = denseView(this.buffer(lengthOf(shape)), shape, x.dtype);
    const copies: [View, View][] = [];
    let inside = whole;
    x.shape.forEach((length, axis) => {
      const end = begin[axis] + length;
      for (const border of [
        sliceAlong(inside, axis, 0, begin[axis]),
        sliceAlong(inside, axis, end, shape[axis] - end),
      ]) {
        copies.push([border, this.fill(value, border.shape, x.dtype)]);
      }
      inside = sliceAlong(inside, axis, begin[axis], length);
    });
    copies.push([inside, x]);
    const steps = copies.filter(([to]) => lengthOf(to.shape) > 0).map(([to, from]) => copyStep(to, from));
    const result = denseView(this.write(whole.buffer, steps), shape, x.dtype);
    this.padded.set(key, result);
    return result;
  }

  /** The elements of x if it is a constant, and otherwise undefined. */
  read(x: View): Data | undefined {
    if (!x.buffer.constant) return undefined;
    const { buffer, offset } = this.dense(x);
    const bits = (buffer.constant as Int32Array).slice(offset, offset + lengthOf(x.shape));
    if (x.dtype === 'int32') return bits;
    return x.dtype === 'bool' ? Uint8Array.from(new Float32Array(bits.buffer)) : new Float32Array(bits.buffer);
  }

  /** Records the steps that fill a buffer, or runs them now if they read only constants. */
  private write(buffer: GraphBuffer, steps: Step[]): GraphBuffer {
    if (steps.some((step) => step.inputs.some((input) => !input.buffer.constant))) {
      for (const step of steps) this.push(step);
      return buffer;
    }
    const bits = new Int32Array(buffer.size);
    const slots: Slot[] = [{ buffer, width: 4 }];
    const plan = encode(steps, slots, { size: 0, places: new Map() });
    const status = kernels().bind(plan, [bits], ['write'])();
    if (status) throw errorOfStatus(status);
    return this.buffer(buffer.size, bits);
  }
}
