import { lengthOf } from '../core/arrays.js';
import { z } from '../core/options.js';
import { messageOf, show } from '../core/text.js';
import { Box, Dict, Discrete, MultiBinary, MultiDiscrete, type Space, Tuple } from '../env/spaces.js';

/** A space from Minari's metadata. */
export interface MinariSpace {
  space: Space;
  /** The first value of each element, since Gymnasium's discrete spaces need not count from 0. */
  starts: number[];
}

const INFINITY = '1e999';

/** Parses JSON from Python, which writes `Infinity` and `NaN` unquoted although JSON forbids that. */
export function parsePythonJson(text: string): unknown {
  const replacements: Record<string, string> = { Infinity: INFINITY, NaN: 'null' };
  // Escapes and quotes are matched singly, since a pattern for a whole string overflows the stack on an image's bounds.
  let quoted = false;
  const json = text.replace(/\\.|"|Infinity|NaN/g, (token) => {
    if (token === '"') quoted = !quoted;
    return quoted ? token : (replacements[token] ?? token);
  });
  return JSON.parse(json);
}

const descriptionSchema = z.looseObject({ type: z.string() });

function flatNumbers(nested: unknown): number[] {
  return [nested].flat(32).map((value) => (typeof value === 'boolean' ? Number(value) : (value as number)));
}

function boxType(dtype: unknown): Box['dtype'] {
  if (dtype === 'float64' || dtype === 'uint8') return dtype;
  if (dtype === 'bool') return 'uint8';
  return String(dtype).includes('int') ? 'int32' : 'float32';
}

function parseSpace(description: unknown): MinariSpace {
  const given = descriptionSchema.safeParse(description).data;
  const leaf = (space: Space): MinariSpace => ({
    space,
    starts: given?.start === undefined ? new Array<number>(space.size).fill(0) : flatNumbers(given.start),
  });
  switch (given?.type) {
    case 'Discrete':
      return leaf(new Discrete(given.n as number));
    case 'MultiDiscrete':
      return leaf(new MultiDiscrete(flatNumbers(given.nvec)));
    case 'MultiBinary':
      return leaf(new MultiBinary(lengthOf(flatNumbers(given.n))));
    case 'Box': {
      const [low, high, shape] = [flatNumbers(given.low), flatNumbers(given.high), flatNumbers(given.shape)];
      return leaf(new Box({ low, high, shape, dtype: boxType(given.dtype) }));
    }
    case 'Dict':
    case 'Tuple': {
      const parts = new Map(Object.entries(given.subspaces ?? {}).map(([key, part]) => [key, parseSpace(part)]));
      const spaces = Object.fromEntries([...parts].map(([key, part]) => [key, part.space]));
      const space = given.type === 'Dict' ? new Dict(spaces) : new Tuple(Object.values(spaces));
      return { space, starts: Object.keys(space.spaces).flatMap((key) => parts.get(key)?.starts ?? []) };
    }
    default:
      throw new TypeError(given ? `Finch has no ${given.type} space` : `${show(description)} describes no space`);
  }
}

/** Parses a space's JSON. `key` names its entry in the metadata, for errors. */
export function spaceFromMinari(key: string, text: string): MinariSpace {
  try {
    return parseSpace(parsePythonJson(text));
  } catch (cause) {
    throw new TypeError(`${key} in metadata.json: ${messageOf(cause)}`, { cause });
  }
}

function toNestedList(values: readonly number[], shape: readonly number[]): string {
  if (shape.length === 0) return String(values[0]);
  const size = values.length / shape[0];
  const items = Array.from({ length: shape[0] }, (_, i) =>
    toNestedList(values.slice(i * size, (i + 1) * size), shape.slice(1)),
  );
  return `[${items.join(', ')}]`;
}

const INTEGER_RANGES: Partial<Record<Box['dtype'], [number, number]>> = {
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint8: [0, 255],
};

/** A space as the JSON that Minari writes, with `Infinity` unquoted. */
export function spaceToMinari(space: Space): string {
  switch (space.kind) {
    case 'Discrete':
      return JSON.stringify({ type: space.kind, dtype: 'int64', start: 0, n: space.n });
    case 'MultiDiscrete':
      return JSON.stringify({ type: space.kind, dtype: 'int64', nvec: space.nvec, start: space.nvec.map(() => 0) });
    case 'MultiBinary':
      return JSON.stringify({ type: space.kind, n: space.n });
    case 'Box': {
      // NumPy refuses a bound that an integer type can't hold.
      const [least, most] = INTEGER_RANGES[space.dtype] ?? [-Infinity, Infinity];
      const [low, high] = [space.low, space.high].map((side) =>
        toNestedList(
          side.map((value) => Math.min(most, Math.max(least, value))),
          space.shape,
        ),
      );
      return `{"type": "Box", "dtype": "${space.dtype}", "shape": [${space.shape}], "low": ${low}, "high": ${high}}`;
    }
    case 'Dict': {
      const parts = Object.entries(space.spaces).map(([key, part]) => `${JSON.stringify(key)}: ${spaceToMinari(part)}`);
      return `{"type": "Dict", "subspaces": {${parts.join(', ')}}}`;
    }
    case 'Tuple':
      return `{"type": "Tuple", "subspaces": [${space.spaces.map(spaceToMinari).join(', ')}]}`;
  }
}
