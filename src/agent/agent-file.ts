import { isDeepStrictEqual } from 'node:util';
import { count, matching, parseOptions, whole, z } from '../core/options.js';
import type { SpaceData } from '../env/space-data.js';
import { featureCount } from '../nn/features.js';
import { ACTIVATION_NAMES, layoutOf } from '../nn/mlp.js';
import { encodeDocument, type Format, readDocument } from '../storage/document.js';
import { writeAtomically } from '../storage/files.js';
import type { Algorithm } from './algorithm.js';
import { lineageSchema, storedHyperparameters } from './lineage.js';
import { type MemberState, networkSpecs, spacesOf } from './member.js';

const AGENT: Format = { name: 'agent', version: 1 };

export const floats = matching<Float32Array>('a float32 tensor', (value) => value instanceof Float32Array);
const doubles = matching<Float64Array>('a float64 tensor', (value) => value instanceof Float64Array);
const space = matching<SpaceData>('a space', (value) => typeof value === 'object' && value !== null);
const activation = z.enum(ACTIVATION_NAMES);

const networkSchema = z
  .object({
    architecture: z.object({
      kind: z.literal('mlp'),
      inputs: count,
      hidden: z.array(z.object({ width: count, residual: z.boolean() })),
      outputs: whole,
      activation,
      layerNorm: z.boolean(),
      noisy: z.boolean(),
      free: whole,
    }),
    weights: floats,
    m: floats,
    v: floats,
    updates: whole,
    target: floats.optional(),
  })
  .refine(
    ({ architecture, weights, m, v, target = weights }) =>
      [weights, m, v, target].every((array) => array.length === layoutOf(architecture).size) &&
      architecture.hidden.every(({ width, residual }, i) => !residual || architecture.hidden[i - 1]?.width === width),
    { error: 'has tensors that do not fit its architecture' },
  );

const memberSchema = lineageSchema.extend({
  observationSpace: space,
  actionSpace: space,
  net: z.object({
    hidden: z.array(count),
    activation,
    layerNorm: z.boolean(),
    minWidth: count,
    maxWidth: count,
    minLayers: whole,
    maxLayers: whole,
  }),
  networks: z.record(z.string(), networkSchema),
  observationStats: z.object({ count: whole, mean: doubles, variance: doubles }).optional(),
  rewardStats: z.object({ count: whole, meanSquare: z.number(), open: doubles }).optional(),
  replay: z.object({ updates: whole, epsilon: z.number(), annealed: z.number() }).optional(),
  episodes: z.unknown().optional(),
});

/** Checks that stored data is a member, whatever its algorithm. */
export function parseMember(data: unknown): MemberState {
  const state = parseOptions('its description is damaged', memberSchema, data);
  const { size } = spacesOf(state).observationSpace;
  const stats = state.observationStats;
  if (state.hp.normalizeObservations && (stats?.mean.length !== size || stats.variance.length !== size)) {
    throw new Error('its observation statistics do not fit its observation space');
  }
  return state;
}

/** Checks a stored member against the algorithm that is to run it. */
export function fitToAlgorithm(state: MemberState, algorithm: Algorithm): MemberState {
  const { name, definition } = algorithm;
  const hp = storedHyperparameters(state, algorithm);
  const spaces = spacesOf(state);
  const features = featureCount(spaces.observationSpace);
  const expected = Object.entries(networkSpecs(definition, spaces, hp)).map(([network, spec]) => [
    network,
    [features + spec.extraInputs, spec.outputs, spec.free.length, spec.target, spec.noise > 0],
  ]);
  const found = Object.entries(state.networks).map(([network, { architecture, target }]) => [
    network,
    [architecture.inputs, architecture.outputs, architecture.free, target !== undefined, architecture.noisy],
  ]);
  if (!isDeepStrictEqual(Object.fromEntries(expected), Object.fromEntries(found))) {
    throw new Error(`its networks (${Object.keys(state.networks).join(', ')}) are not the ones that ${name} asks for`);
  }
  return { ...state, hp };
}

export async function saveMember(path: string, { episodes: _, ...state }: MemberState): Promise<void> {
  // A copy, since the agent may go on learning while the file is written.
  await writeAtomically(path, encodeDocument(AGENT, structuredClone(state)));
}

/** `choose` gives the algorithm for the name in the file, or throws. */
export function readMember(path: string, choose: (name: string) => Algorithm): Promise<MemberState> {
  return readDocument(AGENT, path, (data) => {
    const state = parseMember(data);
    return fitToAlgorithm(state, choose(state.algorithm));
  });
}
