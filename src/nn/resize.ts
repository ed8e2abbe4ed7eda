import type { Random } from '../core/random.js';
import { type Architecture, type HiddenLayer, type Layer, offsetsOf, randomWeight } from './mlp.js';
import type { NetworkState } from './network.js';

/** Marks a unit that the old network did not have. */
export const NEW = -1;

/** How a layer of the new network maps to an old layer. `rows` and `columns` give each unit's old index, or `NEW`. */
interface LayerMapping {
  layer: Layer;
  rows: number[];
  columns: number[];
  /** The starting weights of units that are new. The bias counts as row `rows.length`. */
  start(row: number, column: number): number;
  /** Set for a layer that is the product of two old ones: its target network's weights, and its noise scale. */
  merged?: { target: LayerMapping['start']; sigma: number };
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, i) => i);
}

export function newUnits(length: number): number[] {
  return new Array<number>(length).fill(NEW);
}

export function unchanged(layer: Layer): LayerMapping {
  return { layer, rows: range(layer.inputs), columns: range(layer.outputs), start: () => 0 };
}

export function meanOf(values: Float32Array, start: number, length: number): number {
  let total = 0;
  for (let i = start; i < start + length; i++) total += values[i];
  return total / length;
}

/**
 * Copies the weights, Adam's moments and the target network into a network with other hidden layers. If `newInput`
 * gives another encoder, its parameters are left at zero for the caller to fill.
 */
export function rebuild(
  old: NetworkState,
  hidden: HiddenLayer[],
  mappings: LayerMapping[],
  newInput?: Pick<Architecture, 'inputs' | 'encoder'>,
): NetworkState {
  const architecture = { ...old.architecture, hidden, ...newInput };
  const offsets = offsetsOf(architecture);
  const [weights, m, v] = [0, 1, 2].map(() => new Float32Array(offsets.size));
  const target = old.target && new Float32Array(offsets.size);
  const keep = (to: number, from: number): void => {
    weights[to] = old.weights[from];
    m[to] = old.m[from];
    v[to] = old.v[from];
    if (target && old.target) target[to] = old.target[from];
  };
  // Adam's bias correction has long faded, so a zero second moment would make the first steps far too large.
  const create = (to: number, value: number, secondMoment: number, targetValue = value): void => {
    weights[to] = value;
    v[to] = secondMoment;
    if (target) target[to] = targetValue;
  };

  for (const [index, layer] of offsets.layers.entries()) {
    const { layer: source, rows, columns, start, merged } = mappings[index];
    const count = source.inputs * source.outputs;
    const biasMoment = meanOf(old.v, source.bias, source.outputs);
    // A bias lies right after its weights, and is treated as one more row. If `from` is undefined, every entry is new.
    const moveMatrix = (
      offset: number,
      from: number | undefined,
      initial: LayerMapping['start'],
      initialTarget?: LayerMapping['start'],
    ): void => {
      const reference = from ?? source.weight;
      const moments = [meanOf(old.v, reference, count), meanOf(old.v, reference + count, source.outputs)];
      for (const [i, row] of [...rows, source.inputs].entries()) {
        for (let j = 0; j < columns.length; j++) {
          const to = offset + i * layer.outputs + j;
          if (from === undefined || row === NEW || columns[j] === NEW)
            create(to, initial(i, j), moments[i < rows.length ? 0 : 1], initialTarget?.(i, j));
          else keep(to, from + row * source.outputs + columns[j]);
        }
      }
    };
    moveMatrix(layer.weight, source.weight, start, merged?.target);
    // New weights start without noise, so that growing changes no output while exploring either.
    if (layer.sigma !== undefined) moveMatrix(layer.sigma, source.sigma, () => merged?.sigma ?? 0);
    if (layer.norm === undefined) continue;
    for (const [half, initial] of [1, 0].entries()) {
      for (const [i, row] of rows.entries()) {
        const to = layer.norm + half * layer.inputs + i;
        if (row === NEW || source.norm === undefined) create(to, initial, biasMoment);
        else keep(to, source.norm + half * source.inputs + row);
      }
    }
  }
  const rest = offsets.size - ((newInput ? undefined : offsets.tensors[0]?.offset) ?? offsets.free);
  for (let i = 1; i <= rest; i++) keep(offsets.size - i, old.weights.length - i);
  return { architecture, weights, m, v, updates: old.updates, ...(target && { target }) };
}

/** The old index of each unit at a layer's new width. Growing adds `NEW` units; shrinking keeps the most important. */
export function keptUnits(oldWidth: number, width: number, importanceOf: () => number[]): number[] {
  if (width >= oldWidth) return [...range(oldWidth), ...newUnits(width - oldWidth)];
  const scores = importanceOf();
  return range(oldWidth)
    .sort((a, b) => scores[b] - scores[a])
    .slice(0, width)
    .sort((a, b) => a - b);
}

/**
 * The first and last index of the layers that must have layer `index`'s width, since residual connections join them.
 */
export function residualGroup(layers: readonly { residual: boolean }[], index: number): [number, number] {
  let [first, last] = [index, index];
  while (layers[first].residual) first--;
  while (layers[last + 1]?.residual) last++;
  return [first, last];
}

/**
 * The importance of each unit of a residual group: the squared norm of its incoming weights times that of its outgoing.
 */
function importance(network: NetworkState, layers: Layer[], first: number, last: number): number[] {
  const norm = (start: number, stride: number, length: number): number => {
    let total = 0;
    for (let i = 0; i < length; i++) total += network.weights[start + i * stride] ** 2;
    return total;
  };
  return range(layers[first].outputs).map((unit) => {
    let incoming = 0;
    let outgoing = 0;
    for (let index = first; index <= last; index++) {
      const [layer, next] = [layers[index], layers[index + 1]];
      incoming += norm(layer.weight + unit, layer.outputs, layer.inputs + 1);
      outgoing += norm(next.weight + unit * next.outputs, 1, next.outputs);
    }
    return incoming * outgoing;
  });
}

/**
 * Changes the width of hidden layer `index` and its residual group. Growing keeps the outputs, since new units start
 * with zero outgoing weights. Shrinking drops the least important units.
 */
export function resizeLayer(network: NetworkState, index: number, width: number, random: Random): NetworkState {
  const { hidden } = network.architecture;
  const { layers } = offsetsOf(network.architecture);
  const [first, last] = residualGroup(hidden, index);
  const units = keptUnits(hidden[index].width, width, () => importance(network, layers, first, last));
  const mappings = layers.map((layer, at): LayerMapping => {
    const rows = at > first && at <= last + 1 ? units : range(layer.inputs);
    const columns = at >= first && at <= last ? units : range(layer.outputs);
    return {
      layer,
      rows,
      columns,
      start: (row) => (at === first && rows[row] !== NEW ? randomWeight(layer.inputs, random) : 0),
    };
  });
  return rebuild(
    network,
    hidden.map((layer, at) => (at >= first && at <= last ? { ...layer, width } : layer)),
    mappings,
  );
}

/** Adds a zeroed residual layer after hidden layer `index`, which keeps the outputs under any activation. */
export function addLayer(network: NetworkState, index: number): NetworkState {
  const { hidden } = network.architecture;
  const { layers } = offsetsOf(network.architecture);
  const { width } = hidden[index];
  const added: LayerMapping = { layer: layers[index], rows: newUnits(width), columns: newUnits(width), start: () => 0 };
  return rebuild(
    network,
    hidden.toSpliced(index + 1, 0, { width, residual: true }),
    layers.map(unchanged).toSpliced(index + 1, 0, added),
  );
}

/**
 * Removes a hidden layer: the residual one with the smallest weights, if there is one. Otherwise the last hidden layer
 * is multiplied into the output layer, as if its activation were the identity.
 */
export function removeLayer(network: NetworkState): NetworkState {
  const { hidden } = network.architecture;
  const { weights } = network;
  const { layers } = offsetsOf(network.architecture);
  const mappings = layers.map(unchanged);
  const size = (layer: Layer): number => weights.subarray(layer.weight, layer.bias).reduce((sum, w) => sum + w * w, 0);
  const [weakest] = layers.filter((layer) => layer.residual).sort((a, b) => size(a) - size(b));
  if (weakest) {
    const index = layers.indexOf(weakest);
    return rebuild(network, hidden.toSpliced(index, 1), mappings.toSpliced(index, 1));
  }
  const [inner, outer] = layers.slice(-2);
  const product =
    (from: Float32Array) =>
    (row: number, column: number): number => {
      let total = row === inner.inputs ? from[outer.bias + column] : 0;
      for (let unit = 0; unit < inner.outputs; unit++) {
        total += from[inner.weight + row * inner.outputs + unit] * from[outer.weight + unit * outer.outputs + column];
      }
      return total;
    };
  const sigma =
    outer.sigma === undefined ? 0 : meanOf(weights.map(Math.abs), outer.sigma, outer.inputs * outer.outputs);
  const output: LayerMapping = {
    layer: outer,
    rows: newUnits(inner.inputs),
    columns: newUnits(outer.outputs),
    start: product(weights),
    merged: { target: product(network.target ?? weights), sigma },
  };
  return rebuild(network, hidden.slice(0, -1), [...mappings.slice(0, -2), output]);
}
