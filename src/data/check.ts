import { leavesOf, maskSize, type Space } from '../env/spaces.js';

/** How far rounding may take an action past a Box's bound, relative to that bound, or to 1 for a smaller bound. */
const BOUND_TOLERANCE = 1e-5;

const CLIP_ADVICE =
  'If the environment clips its actions, load the data without env, clip its actions, and pass that as the dataset';

function round(value: number): number {
  return Number(value.toPrecision(7));
}

/** Throws at the first value that is not in `space`. A Box's bounds are checked only with `checkBounds`. */
export function assertInSpace(
  name: string,
  values: Float32Array,
  space: Space,
  checkBounds: boolean,
  advice = CLIP_ADVICE,
): void {
  const rows = values.length / space.size;
  let element = 0;
  for (const leaf of leavesOf(space)) {
    for (let i = 0; i < leaf.size; i++, element++) {
      const isBox = leaf.kind === 'Box';
      if (isBox && !checkBounds) continue;
      const choices = leaf.kind === 'MultiDiscrete' ? leaf.nvec[i] : leaf.kind === 'Discrete' ? leaf.n : 2;
      const low = isBox ? leaf.low[i] - BOUND_TOLERANCE * Math.max(1, Math.abs(leaf.low[i])) : 0;
      const high = isBox ? leaf.high[i] + BOUND_TOLERANCE * Math.max(1, Math.abs(leaf.high[i])) : choices - 1;
      for (let row = 0; row < rows; row++) {
        const value = values[row * space.size + element];
        if (value >= low && value <= high && (isBox || Number.isInteger(value))) continue;
        const place = `${name}, row ${row}${space.size > 1 ? `, element ${element}` : ''}`;
        throw new RangeError(
          isBox
            ? `${place}: ${round(value)} lies outside ${leaf}. ${advice}`
            : `${place}: must be a whole number from 0 to ${high} for ${leaf}, got ${round(value)}`,
        );
      }
    }
  }
}

export function assertFinite(name: string, values: Float32Array, width: number): void {
  for (let i = 0; i < values.length; i++) {
    if (Number.isFinite(values[i])) continue;
    throw new RangeError(`${name}, row ${Math.floor(i / width)}: must be a finite float32 number, got ${values[i]}`);
  }
}

export function assertBinary(name: string, values: Float32Array | Uint8Array, width: number): void {
  for (let i = 0; i < values.length; i++) {
    if (values[i] === 0 || values[i] === 1) continue;
    throw new RangeError(`${name}, row ${Math.floor(i / width)}: must be 0, 1, true or false, got ${round(values[i])}`);
  }
}

export function assertMaskWidth(name: string, width: number, space: Space | undefined): void {
  if (!space || width === maskSize(space)) return;
  if (maskSize(space) === 0) throw new TypeError(`${name} applies to discrete actions, not to ${space}`);
  throw new RangeError(`${name}, row 0: ${width} values, but a mask for ${space} has ${maskSize(space)}`);
}

/** For each discrete element of an action: its column, and the entries that it has in a mask. */
function maskGroupsOf(space: Space): { element: number; start: number; size: number; isFlag: boolean }[] {
  let [element, start] = [0, 0];
  return leavesOf(space).flatMap((leaf) => {
    const first = element;
    element += leaf.size;
    if (leaf.kind === 'Box') return [];
    return Array.from({ length: leaf.size }, (_, i) => {
      const size = leaf.kind === 'Discrete' ? leaf.n : leaf.kind === 'MultiDiscrete' ? leaf.nvec[i] : 1;
      start += size;
      return { element: first + i, start: start - size, size, isFlag: leaf.kind === 'MultiBinary' };
    });
  });
}

/** Throws at the first action that its own mask forbids. The actions must already be known to be in `space`. */
export function assertLegal(name: string, actions: Float32Array, masks: Float32Array, space: Space): void {
  const groups = maskGroupsOf(space);
  const width = maskSize(space);
  for (let row = 0; row * space.size < actions.length; row++) {
    for (const { element, start, isFlag } of groups) {
      const [action, at] = [actions[row * space.size + element], row * width + start];
      const legal = isFlag ? action <= masks[at] : masks[at + action] === 1;
      if (!legal) throw new RangeError(`${name}, row ${row}: the row's action mask forbids the action ${action}`);
    }
  }
}

/** Calls `onEmpty` for each group of mask entries, one discrete choice, that allows no action. */
export function forEachEmptyMask(
  masks: Float32Array,
  space: Space | undefined,
  onEmpty: (row: number, group: Float32Array) => void,
): void {
  if (!space) return;
  const groups = maskGroupsOf(space).filter(({ isFlag }) => !isFlag);
  const width = maskSize(space);
  for (let row = 0; groups.length > 0 && row * width < masks.length; row++) {
    for (const { start, size } of groups) {
      const at = row * width + start;
      let legal = 0;
      for (let i = 0; i < size; i++) legal += masks[at + i];
      if (legal === 0) onEmpty(row, masks.subarray(at, at + size));
    }
  }
}
