import { InvalidArgumentError } from 'commander';

/** Holds a cluster's URL, which keeps its password out of files and lists of processes. */
export const REDIS_VARIABLE = 'FINCH_REDIS_URL';

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = /^-?\d+(_\d+)*$/.test(text) ? Number(text.replaceAll('_', '')) : NaN;
    if (value >= min && value <= max) return value;
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}
