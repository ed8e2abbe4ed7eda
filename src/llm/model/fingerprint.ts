import { bytesOf } from '../../core/arrays.js';
import { sha256 } from '../../core/platform.js';
import { readRow } from '../../engine/index.js';
import type { ModelSpec } from './config.js';
import type { Weights } from './data.js';

const SAMPLED_ROWS = 8;

/** The indices of a few evenly spaced rows of a matrix, the first and last included. */
export function sampledRows(rows: number): number[] {
  return Array.from({ length: SAMPLED_ROWS }, (_, i) => Math.floor((i * (rows - 1)) / (SAMPLED_ROWS - 1)));
}

/** The settings of attention, or none if they are Llama's or GPT-2's, whose stored fingerprints do not cover them. */
function unusualAttention({ rotaries, attention, queryScale, shortContext }: ModelSpec): unknown[] {
  const usualRotary = rotaries.length > 0 ? 0 : undefined;
  const isUsual =
    queryScale === 1 &&
    shortContext === Infinity &&
    attention.every(({ window, rotary }) => window === 0 && rotary === usualRotary);
  return isUsual ? [] : [rotaries, attention, queryScale, shortContext];
}

/** Hashes the settings, every vector and a few rows of every matrix. That suffices, as training changes all rows. */
export function fingerprintOf(spec: ModelSpec, { matrices, vectors }: Weights): string {
  const { family, heads, keyHeads, epsilon, rotaries } = spec;
  const hash = sha256
    .get()()
    .update(
      JSON.stringify([family, heads, keyHeads, epsilon, rotaries[0]?.frequencies ?? [], ...unusualAttention(spec)]),
    );
  for (const name of Object.keys(vectors).sort()) hash.update(name).update(bytesOf(vectors[name]));
  for (const name of Object.keys(matrices).sort()) {
    const matrix = matrices[name];
    const sample = new Float32Array(SAMPLED_ROWS * matrix.columns);
    for (const [i, row] of sampledRows(matrix.rows).entries()) readRow(matrix, row, sample, i * matrix.columns);
    hash.update(`${name} ${matrix.rows}`).update(bytesOf(sample));
  }
  return hash.digest('hex').slice(0, 32);
}
