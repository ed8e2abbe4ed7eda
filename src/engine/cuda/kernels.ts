// What the kernels in native/cuda/kernels and the code that launches them must agree on.
import { MAP_KINDS, NORM_KINDS, REDUCE_KINDS, STATUS_BAD_INDEX } from '../instructions.js';

export const CONSTANTS = {
  /** With the status's address, these make a kernel's argument 512 bytes. */
  MAX_REFS: 12,
  MAX_PARAMS: 102,
  THREADS: 256,
  NORM_THREADS: 128,
  LIST_THREADS: 64,
  /** The largest block. */
  SAMPLE_THREADS: 512,
  /** The elements that a thread of `chain` or `stage_rows` takes. */
  CHAIN_ELEMENTS: 4,
  CHAIN_PREVIOUS: -1,
  /** The query heads, or the keys, that a block of attention takes. It divides 32. */
  TILE: 8,
  SCATTER_TAPS: 0,
  SCATTER_SUM: 1,
  SCATTER_MAX: 2,
  STATUS_BAD_INDEX,
} as const;

/** The threads in a block of each kernel. */
export const KERNELS = {
  chain: CONSTANTS.THREADS,
  adam: CONSTANTS.THREADS,
  from_bytes: CONSTANTS.THREADS,
  to_bytes: CONSTANTS.THREADS,
  copy_strided: CONSTANTS.THREADS,
  gather: CONSTANTS.THREADS,
  segment_sum: CONSTANTS.LIST_THREADS,
  copy_rows: CONSTANTS.THREADS,
  reduce: CONSTANTS.THREADS,
  scan: CONSTANTS.THREADS,
  product: CONSTANTS.THREADS,
  stage_rows: CONSTANTS.THREADS,
  fold_logits: CONSTANTS.THREADS,
  finish_log_probs: CONSTANTS.THREADS,
  pool: CONSTANTS.THREADS,
  scatter_windows: CONSTANTS.THREADS,
  normalize_rows: CONSTANTS.NORM_THREADS,
  rotate_pairs: CONSTANTS.THREADS,
  mark_ancestors: CONSTANTS.THREADS,
  attend: CONSTANTS.LIST_THREADS,
  attend_dq: CONSTANTS.LIST_THREADS,
  attend_dk_dv: CONSTANTS.LIST_THREADS,
  sample_tokens: CONSTANTS.SAMPLE_THREADS,
} as const;

export type KernelName = keyof typeof KERNELS;

/** The constants as C++, which goes before the kernels' files. */
export function declarations(): string {
  const kinds = Object.entries({ MAP: MAP_KINDS, REDUCE: REDUCE_KINDS, NORM: NORM_KINDS }).flatMap(([prefix, names]) =>
    names.map((name, index) => [`${prefix}_${name}`, index]),
  );
  return [...Object.entries(CONSTANTS), ...kinds]
    .map(([name, value]) => `constexpr int ${name} = ${value};\n`)
    .join('');
}
