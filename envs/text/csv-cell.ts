import { z } from '../../src/core/options.js';

/** Wraps a schema so that it also takes a number or a boolean written as text, as in a cell of a CSV file. */
export function csvCell<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess((value: z.input<Schema> | string) => {
    if (typeof value !== 'string' || value.trim() === '') return value;
    return /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : Number(value);
  }, schema);
}
