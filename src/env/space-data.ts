import { Box, type BoxOptions, Dict, Discrete, MultiBinary, MultiDiscrete, type Space, Tuple } from './spaces.js';

/** A space as plain data, for files and threads. */
export type SpaceData =
  | { kind: 'Discrete' | 'MultiBinary'; n: number }
  | { kind: 'MultiDiscrete'; nvec: number[] }
  | ({ kind: 'Box' } & BoxOptions)
  | { kind: 'Dict'; spaces: Record<string, SpaceData> }
  | { kind: 'Tuple'; spaces: SpaceData[] };

function mapValues<A, B>(record: Readonly<Record<string, A>>, map: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value)]));
}

function compact(values: readonly number[]): number | number[] {
  return values.every((value) => value === values[0]) ? values[0] : [...values];
}

export function spaceToData(space: Space): SpaceData {
  switch (space.kind) {
    case 'Discrete':
    case 'MultiBinary':
      return { kind: space.kind, n: space.n };
    case 'MultiDiscrete':
      return { kind: space.kind, nvec: [...space.nvec] };
    case 'Box':
      return {
        kind: 'Box',
        low: compact(space.low),
        high: compact(space.high),
        shape: [...space.shape],
        dtype: space.dtype,
      };
    case 'Dict':
      return { kind: space.kind, spaces: mapValues(space.spaces, spaceToData) };
    case 'Tuple':
      return { kind: space.kind, spaces: space.spaces.map(spaceToData) };
  }
}

/** Rebuilds a space. Throws if the data, which may come from a file, describes none. */
export function spaceFromData(data: SpaceData): Space {
  switch (data.kind) {
    case 'Discrete':
      return new Discrete(data.n);
    case 'MultiBinary':
      return new MultiBinary(data.n);
    case 'MultiDiscrete':
      return new MultiDiscrete(data.nvec);
    case 'Box':
      return new Box({ low: data.low, high: data.high, shape: data.shape, dtype: data.dtype });
    case 'Dict':
      return new Dict(mapValues(data.spaces, spaceFromData));
    case 'Tuple':
      return new Tuple(data.spaces.map(spaceFromData));
    default:
      throw new TypeError(`unknown kind of space "${(data as { kind: unknown }).kind}"`);
  }
}

export interface HasSpaces {
  readonly observationSpace: Space;
  readonly actionSpace: Space;
}

/** The parts of a space that matter to an agent, as text. Bounds matter only for actions, whose output they scale. */
function fingerprint(space: Space, withBounds: boolean): string {
  return JSON.stringify(spaceToData(space), (key, value: unknown) => {
    if (typeof value === 'object' && value !== null && 'shape' in value) {
      const { shape, low, high } = value as BoxOptions;
      return withBounds ? [shape, low, high] : [shape];
    }
    return typeof value === 'number' && key !== 'n' ? String(Math.fround(value)) : value;
  });
}

/** Throws unless an agent made for the spaces of `a` can act in those of `b`. */
export function assertSameSpaces(nameOfA: string, a: HasSpaces, nameOfB: string, b: HasSpaces): void {
  for (const key of ['observationSpace', 'actionSpace'] as const) {
    const withBounds = key === 'actionSpace';
    if (fingerprint(a[key], withBounds) !== fingerprint(b[key], withBounds)) {
      const sizes = [a[key].size, b[key].size].sort((x, y) => x - y);
      const mayStack = !withBounds && sizes[1] > sizes[0] && sizes[1] % sizes[0] === 0;
      throw new TypeError(
        `The ${key} of ${nameOfA} is ${a[key]}, but that of ${nameOfB} is ${b[key]}${mayStack ? '. Do they have the same frameStack?' : ''}`,
      );
    }
  }
}
