// The launches of the transformer's operations. On the device a frozen matrix is row-major.
import type { BufferRef, Step } from '../view.js';
import { type Commands, launchOf } from './commands.js';
import { CONSTANTS } from './kernels.js';

const { CHAIN_ELEMENTS, TILE } = CONSTANTS;
/** Log-probabilities hold this many of each token's logits at a time. */
const VOCABULARY_CHUNK = 8192;
/** Three bfloat16 numbers add up to any float32. */
const EXACT_TERMS = 3;

interface FrozenProduct {
  x: BufferRef;
  count: BufferRef;
  /** The rows of the matrix that take part. */
  matrix: BufferRef;
  rows: number;
  /** Whether the product is x · matrix, as in a gradient, and not x · matrixᵀ. */
  isTransposed: boolean;
  accumulates?: boolean;
  /** Whether x's buffer is written again later, so that another product can't reuse its staged rows. */
  isOverwritten?: boolean;
}

function multiplyFrozen(to: Commands, step: Step, out: BufferRef, product: FrozenProduct): void {
  const { x, count, matrix, rows, isTransposed, accumulates = false, isOverwritten } = product;
  const [tokens, , columns, isBfloat16] = step.params;
  const [k, n] = isTransposed ? [rows, columns] : [columns, rows];
  for (let term = 0; term < (isBfloat16 && to.isExact ? EXACT_TERMS : 1); term++) {
    const params = [tokens, k, isBfloat16, term];
    const name = `staged ${params} ${isOverwritten && to.steps.length}`;
    const staged = to.once(name, [x, count], Math.ceil((tokens * k) / (isBfloat16 ? 2 : 1)), (scratch) =>
      to.add(step, launchOf('stage_rows', { threads: (tokens * k) / CHAIN_ELEMENTS }, params), [scratch], [x, count]),
    );
    const gemm = {
      ...{ batch: 1, m: tokens, n, k, isBfloat16: Boolean(isBfloat16), accumulates: accumulates || term > 0 },
      a: { isTransposed: false, leading: k, stride: 0 },
      b: { isTransposed: !isTransposed, leading: columns, stride: 0 },
    };
    to.add(step, gemm, [out], [staged, matrix]);
  }
}

export function lowerLinear(to: Commands, step: Step): void {
  const [x, matrix, count] = step.inputs;
  multiplyFrozen(to, step, step.outputs[0], { x, count, matrix, rows: step.params[1], isTransposed: step.kind === 1 });
}

export function lowerLogProbs(to: Commands, step: Step): void {
  const [tokens, vocabulary, width, isBfloat16] = step.params;
  const [hidden, whole, ...settings] = step.inputs;
  const [out, , ...gradient] = step.outputs;
  const count = settings[2];
  const gradientWidth = gradient.length * width;
  const [logits, states] = [Math.min(vocabulary, VOCABULARY_CHUNK), 3].map((length) => to.scratch(tokens * length));
  for (let first = 0; first < vocabulary; first += VOCABULARY_CHUNK) {
    const rows = Math.min(VOCABULARY_CHUNK, vocabulary - first);
    const matrix = { buffer: whole.buffer, offset: whole.offset + (first * width) / (isBfloat16 ? 2 : 1) };
    multiplyFrozen(to, step, logits, { x: hidden, count, matrix, rows, isTransposed: false });
    const fold = launchOf('fold_logits', { blocks: tokens }, [tokens, first, rows, gradientWidth]);
    to.add(step, fold, [logits, states, ...gradient], settings, { refs: [logits, states, ...settings, ...gradient] });
    const weighted = {
      x: logits,
      count,
      matrix,
      rows,
      isTransposed: true,
      accumulates: first > 0,
      isOverwritten: true,
    };
    for (const sum of gradient) multiplyFrozen(to, step, sum, weighted);
  }
  const finish = launchOf('finish_log_probs', { blocks: tokens }, [tokens, vocabulary, isBfloat16, gradientWidth]);
  const refs = [out, states, ...settings, ...gradient.flatMap((sum) => [sum, whole])];
  to.add(step, finish, [out, ...gradient], [states, whole, ...settings], { refs });
}

/** The mask of ancestors, which the layers with the same window share, and what attention's kernels are launched with. */
function attentionOf(to: Commands, step: Step) {
  const [tokens, heads, groups, size, past, window] = step.params;
  const [q, k, v, ...rest] = step.inputs;
  const tree = rest.splice(0, 2);
  const words = Math.ceil((past + tokens) / 32);
  const mask = to.once(`ancestors ${tokens} ${past} ${window}`, tree, tokens * words, (scratch) =>
    to.add(step, launchOf('mark_ancestors', { blocks: tokens }, [tokens, past, words, window]), [scratch], tree),
  );
  const byQuery = { blocks: tokens * groups * Math.ceil(heads / groups / TILE) };
  const byKey = { blocks: Math.ceil(tokens / TILE) * groups };
  return { common: [q, k, v, mask], rest, params: [tokens, heads, groups, size, past, words], byQuery, byKey };
}

export function lowerAttention(to: Commands, step: Step): void {
  const { common, rest: past, params, byQuery } = attentionOf(to, step);
  to.add(step, launchOf('attend', byQuery, params), step.outputs.slice(0, 2), [...common, ...past]);
}

export function lowerAttentionGradient(to: Commands, step: Step): void {
  const { common, rest, params, byQuery, byKey } = attentionOf(to, step);
  const [out, totals, dy] = rest;
  const [dq, dkAndDv] = step.outputs;
  const means = to.scratch(params[0] * params[1]);
  to.add(step, launchOf('attend_dq', byQuery, params), [dq, means], [...common, out, totals, dy]);
  to.add(step, launchOf('attend_dk_dv', byKey, params), [dkAndDv], [means, ...common, totals, dy]);
}
