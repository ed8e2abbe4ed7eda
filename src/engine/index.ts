export { type AdamArguments, adamUpdate } from './adam.js';
export { BoundedCache } from './cache.js';
export { compile } from './compile.js';
export { createFrozen, type Frozen, frozenBytes, readRow, writeRows } from './frozen.js';
export { clip, oneHot, pick, select, stopGradient, valueAndGrads } from './helpers.js';
export { jit } from './jit.js';
export { kernelInfo, setKernelThreads } from './kernels.js';
export type { Binding, OperandSpec, Operands, Program, TensorSpec } from './program.js';
export { type Tensor, tf } from './tf.js';
