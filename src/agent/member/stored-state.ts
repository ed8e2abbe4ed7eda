import { concatBytes } from '../../core/arrays.js';
import { deepEqual } from '../../core/equal.js';
import { count, DAMAGED, matching, parseOptions, whole, z } from '../../core/options.js';
import { messageOf, toJson } from '../../core/text.js';
import { placedAgentsOf } from '../../env/team.js';
import { cnnSchema } from '../../nn/cnn-options.js';
import type { CustomNetwork } from '../../nn/custom.js';
import { featureCount } from '../../nn/features.js';
import { ACTIVATION_NAMES, inputWidth, offsetsOf } from '../../nn/mlp.js';
import { decodeDocument, encodeDocument } from '../../storage/document-bytes.js';
import type { Algorithm } from '../algorithm/definition.js';
import { AGENT_FORMAT, agentFiles } from './agent-files.js';
import { baseStateSchema, storedHyperparameters } from './member.js';
import { type LearnedState, type MemberState, networkSpecs, observedSpace, spacesOf, untrainedState } from './state.js';
import { encoderSchema, framesFit, spaceSchema } from './stored-shapes.js';

export const float32Schema = matching<Float32Array>('a float32 tensor', (value) => value instanceof Float32Array);
const doubles = matching<Float64Array>('a float64 tensor', (value) => value instanceof Float64Array);
const activation = z.enum(ACTIVATION_NAMES);

/** The unfinished episodes, as the environment's `suspend` returned them. */
const episodesSchema = z.looseObject({
  name: z.string(),
  states: z.array(z.unknown()),
  ...{ observations: float32Schema, actionMasks: float32Schema, returns: doubles, lengths: doubles },
});

const architectureSchema = z.object({
  kind: z.literal('mlp'),
  inputs: count,
  hidden: z.array(z.object({ width: count, residual: z.boolean() })),
  outputs: whole,
  activation,
  layerNorm: z.boolean(),
  noisy: z.boolean(),
  free: whole,
  encoder: encoderSchema.optional(),
  custom: z.record(z.string(), z.array(count)).optional(),
});

const anchorSchema = z
  .object({ architecture: architectureSchema, weights: float32Schema })
  .refine(({ architecture, weights }) => weights.length === offsetsOf(architecture).size, {
    error: 'has weights that do not fit its architecture',
  });

const networkSchema = z
  .object({
    architecture: architectureSchema,
    weights: float32Schema,
    m: float32Schema,
    v: float32Schema,
    updates: whole,
    target: float32Schema.optional(),
  })
  .refine(
    ({ architecture, weights, m, v, target = weights }) =>
      [weights, m, v, target].every((array) => array.length === offsetsOf(architecture).size) &&
      architecture.hidden.every(({ width, residual }, i) => !residual || architecture.hidden[i - 1]?.width === width),
    { error: 'has tensors that do not fit its architecture' },
  );

const memberSchema = baseStateSchema.extend({
  observationSpace: spaceSchema,
  actionSpace: spaceSchema,
  net: z.object({
    cnn: cnnSchema.optional(),
    lstm: count.optional(),
    hidden: z.array(count),
    activation,
    layerNorm: z.boolean(),
    minWidth: count,
    maxWidth: count,
    minLayers: whole,
    maxLayers: whole,
    swapChannels: z.boolean().optional(),
    stacked: z.boolean().optional(),
  }),
  networks: z.record(z.string(), networkSchema),
  observationStats: z
    .object({ count: whole, agentCounts: z.array(whole).optional(), mean: doubles, variance: doubles })
    .optional(),
  rewardStats: z.object({ count: whole, meanSquare: z.number(), open: doubles }).optional(),
  replay: z.object({ updates: whole, epsilon: z.number(), annealed: z.number() }).optional(),
  warmUp: z
    .object({ networks: z.array(z.string()), updates: whole, anchors: z.record(z.string(), anchorSchema).optional() })
    .optional(),
  episodes: episodesSchema.optional(),
  memory: z.record(z.string(), float32Schema).optional(),
  frames: z.object({ count, space: spaceSchema }).optional(),
});

/** Checks that stored data is a member's state. The checks that depend on its algorithm are in `fitToAlgorithm`. */
export function parseMember(data: unknown): MemberState {
  const state = parseOptions(DAMAGED, memberSchema, data);
  const spaces = spacesOf(state);
  if (state.frames && !framesFit(state.frames, spaces))
    throw new Error('its frame stack does not fit its observation space');
  if (state.warmUp?.networks.some((name) => !Object.hasOwn(state.networks, name)))
    throw new Error('its warm-up names a network that it lacks');
  const { size } = spaces.observationSpace;
  const stats = state.observationStats;
  if (state.hp.normalizeObservations && (stats?.mean.length !== size || stats.variance.length !== size)) {
    throw new Error('its observation statistics do not fit its observation space');
  }
  return state;
}

/** Checks a stored member against the algorithm and custom network that are to run it, and fills in new defaults. */
export function fitToAlgorithm(
  state: MemberState,
  algorithm: Algorithm,
  custom: CustomNetwork | undefined,
): MemberState {
  const { name, definition } = algorithm;
  const hp = storedHyperparameters(state, algorithm);
  const spaces = spacesOf(state);
  if (definition.multiAgent && !placedAgentsOf(spaces))
    throw new Error(`its spaces are not those of a team, as ${name} needs`);
  const isCustom = Object.values(state.networks).some(({ architecture }) => architecture.custom);
  if (isCustom !== (custom !== undefined))
    throw new Error(
      isCustom
        ? 'it has a custom network. Supply that: loadAgent(path, { network })'
        : 'it has no custom network, but one is given',
    );
  const expected = Object.entries(networkSpecs(definition, spaces, hp)).map(([network, spec]) => [
    network,
    [
      featureCount(observedSpace(definition, spaces, network, spec)) + spec.extraInputs,
      spec.outputs,
      spec.free.length,
      spec.target,
      spec.noise > 0,
    ],
  ]);
  const found = Object.entries(state.networks).map(([network, { architecture, target }]) => [
    network,
    [inputWidth(architecture), architecture.outputs, architecture.free, target !== undefined, architecture.noisy],
  ]);
  if (!deepEqual(Object.fromEntries(expected), Object.fromEntries(found))) {
    throw new Error(`its networks (${Object.keys(state.networks).join(', ')}) are not the ones that ${name} asks for`);
  }
  if (custom) {
    const shapesOf = ({ networks }: LearnedState) =>
      Object.values(networks).map(({ architecture }) => architecture.custom);
    const [saved, given] = [state, untrainedState(definition, { ...state, hp }, custom)].map(shapesOf);
    if (!deepEqual(saved, given))
      throw new Error(`its network has the parameters ${toJson(saved)}, but the one given has ${toJson(given)}`);
  }
  return { ...state, hp };
}

/** The contents of a member's agent file. */
export function memberBytes({ episodes: _, memory: __, ...state }: MemberState): Uint8Array<ArrayBuffer> {
  // Parsing puts the keys in the schema's order, so that equal agents give equal files.
  return concatBytes(encodeDocument(AGENT_FORMAT, memberSchema.parse(state)));
}

/** Reads an agent file, by its path or its contents. `findAlgorithm` returns the algorithm of a name, or throws. */
export async function readMember(
  file: string | Uint8Array,
  findAlgorithm: (name: string) => Algorithm,
  custom: CustomNetwork | undefined,
): Promise<MemberState> {
  const parse = (data: unknown): MemberState => {
    const state = parseMember(data);
    return fitToAlgorithm(state, findAlgorithm(state.algorithm), custom);
  };
  if (typeof file === 'string') return agentFiles.get().read(file, parse);
  try {
    return parse(decodeDocument(AGENT_FORMAT, file));
  } catch (cause) {
    throw new Error(`Cannot read the agent in these bytes: ${messageOf(cause)}`, { cause });
  }
}
