import { messageOf } from '../../core/text.js';
import { TableReader } from '../table-reader.js';
import { isRow, type Row } from './columns.js';
import { parquetStructs } from './nested-cells.js';

/** Converts a Parquet value to what JSON would give. An integer too large for a number becomes a string of digits. */
function toJsonValue(value: unknown): unknown {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (Array.isArray(value)) return Array.from(value, toJsonValue);
  if (!isRow(value) || value instanceof Date || value instanceof Uint8Array) return value ?? null;
  const struct = Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, toJsonValue(inner)]));
  parquetStructs.add(struct);
  return struct;
}

export async function readParquet(path: string): Promise<Row[]> {
  const reader = new TableReader('parquet');
  try {
    return (await reader.read(path)).map((row) => toJsonValue(row) as Row);
  } catch (cause) {
    throw new Error(`it is not Parquet, or is damaged or cut off (${messageOf(cause)}).`, { cause });
  } finally {
    await reader.close();
  }
}
