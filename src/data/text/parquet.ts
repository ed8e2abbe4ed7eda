import { messageOf } from '../../core/text.js';
import { TableReader } from '../table-reader.js';
import { isRow, type Row } from './columns.js';

/** A value as JSON would give it. An integer that a number would round becomes its digits. */
function plain(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (Array.isArray(value)) return Array.from(value, plain);
  if (!isRow(value) || value instanceof Date || value instanceof Uint8Array) return value ?? null;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, plain(inner)]));
}

export async function readParquet(path: string): Promise<Row[]> {
  const reader = new TableReader('parquet');
  try {
    return (await reader.read(path)).map((row) => plain(row) as Row);
  } catch (cause) {
    throw new Error(`it is not Parquet, or is damaged or cut off (${messageOf(cause)}).`, { cause });
  } finally {
    await reader.close();
  }
}
