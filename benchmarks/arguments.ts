// Parsers for the benchmarks' command-line values.

export function wholeNumber(flag: string, text: string): number {
  const value = Number(text);
  if (!Number.isInteger(value) || value < 1)
    throw new Error(`--${flag} must be a whole number of at least 1, got "${text}".`);
  return value;
}

/** The items that a comma-separated list names, or all items if there is no list. */
export function choose<T extends { id: string }>(noun: string, items: T[], list: string | undefined): T[] {
  const ids = items.map(({ id }) => id);
  const names = list?.split(',') ?? ids;
  const unknown = names.find((name) => !ids.includes(name));
  if (unknown !== undefined) throw new Error(`There is no ${noun} "${unknown}". Choose from ${ids.join(', ')}.`);
  return items.filter(({ id }) => names.includes(id));
}
