import { z } from '../../src/core/options.js';

/** The cells of a CSV file are text, so a number or a boolean may come as that. */
export function cell<Schema extends z.ZodType>(schema: Schema) {
  return z.preprocess((value: z.input<Schema> | string) => {
    if (typeof value !== 'string' || value.trim() === '') return value;
    return /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : Number(value);
  }, schema);
}
