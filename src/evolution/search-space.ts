import { clampToRange, type NumberHyperparameter, type SearchRange } from '../agent/algorithm/hyperparameters.js';
import type { Member } from '../agent/member/member.js';

/**
 * A searched hyperparameter, with a mapping of its range to [0, 1] that is linear on the scale that it is sampled on.
 */
export interface Dimension {
  name: string;
  entry: NumberHyperparameter;
  range: SearchRange;
  /** The share of the range that a factor of 2 spans, where the scale is logarithmic. */
  doubling: number | undefined;
  toUnit(value: number): number;
  fromUnit(position: number): number;
}

type Scale = readonly [forward: (value: number) => number, back: (value: number) => number];

function isLogarithmic({ scale }: NumberHyperparameter, { min, max, choices }: SearchRange): boolean {
  return !choices && ((scale === 'log' && min > 0) || (scale === 'discount' && max < 1));
}

function scaleOf(entry: NumberHyperparameter, range: SearchRange): Scale {
  const { choices } = range;
  if (choices) return [(value) => choices.indexOf(value), (index) => choices[Math.round(index)]];
  if (!isLogarithmic(entry, range)) return [(value) => value, (value) => value];
  if (entry.scale === 'log') return [Math.log, Math.exp];
  return [(value) => -Math.log(1 - value), (value) => 1 - Math.exp(-value)];
}

/** A member's searched hyperparameters, leaving out any whose range is a single value. */
export function dimensionsOf({ state, algorithm }: Member<unknown>): Dimension[] {
  const searched = Object.entries(state.search).filter(([, { min, max }]) => min < max);
  return searched.map(([name, range]) => {
    const entry = algorithm.hyperparameters[name] as NumberHyperparameter;
    const [forward, back] = scaleOf(entry, range);
    const [low, high] = [forward(range.min), forward(range.max)];
    return {
      name,
      entry,
      range,
      doubling: isLogarithmic(entry, range) ? Math.LN2 / (high - low) : undefined,
      toUnit: (value) => (forward(clampToRange(value, range)) - low) / (high - low),
      fromUnit(position) {
        const value = back(low + position * (high - low));
        return clampToRange(entry.integer ? Math.round(value) : value, range);
      },
    };
  });
}

/** Folds a position back into [0, 1], so that steps past an end don't pile up on it. */
export function reflect(position: number): number {
  const folded = Math.abs(position) % 2;
  return folded > 1 ? 2 - folded : folded;
}
