// The opcodes and constants of a plan. native/plan.h has the same lists in the same order, and describes the format.

export const OPS = [
  'copy',
  'map',
  'reduce',
  'scan',
  'product',
  'gather',
  'segmentSum',
  'adam',
  'fromBytes',
  'toBytes',
  'linear',
  'logProbs',
  'norm',
  'normGrad',
  'rotate',
  'attention',
  'attentionGrad',
  'convolve',
  'convolveGrad',
  'pool',
  'poolGrad',
] as const;

// biome-ignore format: laid out as in native/plan.h
export const MAP_KINDS = [
  'neg', 'abs', 'sign', 'square', 'sqrt', 'floor', 'ceil', 'round', 'exp', 'expm1', 'log', 'log1p',
  'tanh', 'sigmoid', 'softplus', 'erf', 'sin', 'cos', 'relu', 'elu', 'gelu', 'toInt', 'toFloat',
  'add', 'sub', 'mul', 'div', 'mod', 'pow', 'maximum', 'minimum', 'equal', 'notEqual', 'less', 'lessEqual',
  'step', 'leakyRelu', 'tanhGrad', 'sigmoidGrad', 'reluGrad', 'eluGrad', 'geluGrad', 'swiglu',
  'addInt', 'subInt', 'mulInt', 'divInt', 'modInt', 'maximumInt', 'minimumInt',
  'equalInt', 'notEqualInt', 'lessInt', 'lessEqualInt', 'select', 'swigluGrad', 'lerp',
] as const;

export const REDUCE_KINDS = [
  'sum',
  'prod',
  'max',
  'min',
  'sumSquares',
  'argMax',
  'argMin',
  'sumInt',
  'maxInt',
  'minInt',
] as const;

export const PRODUCT_KINDS = ['linear', 'relu', 'reluGrad'] as const;

export const NORM_KINDS = ['rms', 'layer'] as const;

export type NormKind = (typeof NORM_KINDS)[number];
export type Op = (typeof OPS)[number];
export type MapKind = (typeof MAP_KINDS)[number];
export type ReduceKind = (typeof REDUCE_KINDS)[number];

export const ARENA_SLOT = 0;
export const CONSTANTS_SLOT = 1;
export const MAX_RANK = 8;
export const LOGIT_ROW = 976;
export const ATTENTION_PARTIALS = 4;
export const CACHE_PAGE = 16;
export const STATUS_BAD_INDEX = 1;
export const STATUS_NO_MEMORY = 2;

export type DType = 'float32' | 'int32' | 'bool';
export type Data = Float32Array | Int32Array | Uint8Array;

export const ARRAY_TYPES = { float32: Float32Array, int32: Int32Array, bool: Uint8Array } as const;

/** A compiled function: instructions and constants. Its bound arrays take the slots after `CONSTANTS_SLOT`. */
export interface Plan {
  readonly code: Int32Array;
  readonly constants: Int32Array;
}

/** One of the two builds of the C kernels. */
export interface Kernels {
  readonly build: 'native' | 'wasm';
  readonly instructions: string;
  /** Checks a plan's bounds. Returns 0 if every access stays inside its slot, or else the fault's position plus one. */
  check(code: Int32Array): number;
  /** Returns a function that runs a checked plan and gives its status. The arrays must not be detached or resized. */
  bind(plan: Plan, arrays: readonly Data[], access: readonly Access[]): () => number | undefined;
  /** How many bytes past the start of a cache line the kernels would find the array. */
  misalignment(array: Data): number;
  setThreads(count: number): void;
  /**
   * Fills each row of `to` from the row of `from` that `rows` names, starting at its element `offset`. The rows of
   * `from` have `width` elements, and are numbered from `first`. A row that `from` lacks is left as it is.
   */
  gatherRows(
    from: Float32Array,
    width: number,
    first: number,
    rows: Int32Array,
    offset: number,
    to: Float32Array,
  ): void;
}

/** How a plan uses a bound array. `stream` means read in pieces that the kernels request, as in native/source.h. */
export type Access = 'read' | 'stream' | 'write' | 'update';
