// Starts a member from the networks and normalisers of an agent of the same or a related algorithm.
import { deepEqual } from '../../core/equal.js';
import type { z } from '../../core/options.js';
import { stream } from '../../core/random.js';
import { toJson } from '../../core/text.js';
import { writerFor } from '../../env/flat.js';
import { maskSize } from '../../env/spaces.js';
import { type Architecture, inputWidth, type Layer, offsetsOf } from '../../nn/mlp.js';
import { type NetSettings, type NetworkState, type netSchema, resolveNet } from '../../nn/network.js';
import { Actor } from '../acting/actor.js';
import type { Agent, AgentCode } from '../agent.js';
import type { Algorithm } from '../algorithm/definition.js';
import { fixedValues, type Hyperparameters, isTunable } from '../algorithm/hyperparameters.js';
import { Learner } from '../learning/learner.js';
import type { MemberState } from './state.js';
import { beginWarmUp, policyNetworks } from './warm-up.js';

const OWNER = 'createPopulation';
const PROBE_ROWS = 64;
/** The share of random weights that is added to a copied twin, since equal twins would get equal gradients for ever. */
const TWIN_NOISE = 0.05;

/** The source's values of the hyperparameters that give its networks their shape and meaning, in both algorithms. */
function inheritedValues({ hyperparameters }: Algorithm, from: Agent): Hyperparameters {
  const theirs = fixedValues(from.algorithm.hyperparameters, from.state.hp);
  return Object.fromEntries(
    Object.entries(theirs).filter(([name]) => name in hyperparameters && !isTunable(hyperparameters[name])),
  );
}

/** The algorithm with the defaults of a population that starts from `from`. */
export function forWarmStart(algorithm: Algorithm, from: Agent): Algorithm {
  const { hyperparameters, defaults, definition } = algorithm;
  const own = { ...definition.warmStart?.hp, gamma: from.state.hp.gamma, ...inheritedValues(algorithm, from) };
  const entries = Object.entries(own).map(([name, value]) => [name, { ...hyperparameters[name], default: value }]);
  return {
    ...algorithm,
    hyperparameters: { ...hyperparameters, ...Object.fromEntries(entries) },
    defaults: { ...defaults, ...own },
  };
}

/** The source's settings, with the limits on mutation that `net` gives. Throws if `net` asks for other layers. */
export function inheritedNet(
  { state }: Agent,
  net: z.output<typeof netSchema> = {},
  swapChannels: boolean | undefined,
): NetSettings {
  const { minWidth, maxWidth, minLayers, maxLayers, ...shape } = { ...net, swapChannels };
  for (const [key, value] of Object.entries(shape)) {
    const theirs = state.net[key as keyof NetSettings];
    if (value === undefined || (theirs === undefined && key !== 'cnn') || deepEqual(value ?? undefined, theirs))
      continue;
    const [option, asked] = [key === 'swapChannels' ? key : `net.${key}`, toJson(value ?? false)];
    throw new TypeError(`${OWNER}: ${option} is ${asked}, but from has ${toJson(theirs ?? false)}. Leave it out`);
  }
  const limits = resolveNet({ minWidth, maxWidth, minLayers, maxLayers }, { ...state.net, cnn: null });
  return {
    ...state.net,
    ...{ minWidth: limits.minWidth, maxWidth: limits.maxWidth },
    ...{ minLayers: limits.minLayers, maxLayers: limits.maxLayers },
    swapChannels: state.net.swapChannels ?? swapChannels,
  };
}

/** The weights of `donor` with another number of outputs. Those that remain are the first, and new ones equal `bias`. */
function withOutputs(donor: NetworkState, architecture: Architecture, bias: number): Float32Array {
  const [old, { layers, size }] = [offsetsOf(donor.architecture).layers.at(-1) as Layer, offsetsOf(architecture)];
  const head = layers.at(-1) as Layer;
  const kept = Math.min(old.outputs, head.outputs);
  const weights = new Float32Array(size).fill(bias, head.bias, head.bias + head.outputs);
  weights.set(donor.weights.subarray(0, old.weight));
  // The bias lies right after the weights, like one more row.
  for (let row = 0; row <= head.inputs; row++) {
    const start = old.weight + row * old.outputs;
    weights.set(donor.weights.subarray(start, start + kept), head.weight + row * head.outputs);
  }
  weights.set(donor.weights.subarray(old.bias + old.outputs), head.bias + head.outputs);
  return weights;
}

/** A copy of `donor` that can take the place of `own`, if there is one. */
function fitted(donor: NetworkState, own: NetworkState, addedOutputs: number): NetworkState | undefined {
  const [theirs, ours] = [donor.architecture, own.architecture];
  const frame = (each: Architecture) => [inputWidth(each), each.free, each.noisy, each.encoder?.lstm, each.custom];
  if (!deepEqual(frame(theirs), frame(ours))) return undefined;
  const isSame = theirs.outputs === ours.outputs;
  if (!isSame && (ours.noisy || ours.custom || theirs.outputs === 0 || ours.outputs === 0)) return undefined;
  const architecture = { ...structuredClone(theirs), outputs: ours.outputs };
  const weights = isSame ? donor.weights.slice() : withOutputs(donor, architecture, addedOutputs);
  const zeros = (): Float32Array => new Float32Array(weights.length);
  return { architecture, weights, m: zeros(), v: zeros(), updates: 0, ...(own.target && { target: zeros() }) };
}

/** Whether two members take the same actions on a sample of observations. */
function actAlike(a: Learner, b: Learner): boolean {
  const { observationSpace, actionSpace } = a;
  const [write, random] = [writerFor(observationSpace, 'observation'), stream(0, 'probe')];
  const observations = new Float32Array(PROBE_ROWS * observationSpace.size);
  for (let row = 0; row < PROBE_ROWS; row++)
    write(observationSpace.sample(random), observations, row * observationSpace.size);
  const masks = new Float32Array(PROBE_ROWS * maskSize(actionSpace)).fill(1);
  const [ours, theirs] = [a, b].map((learner) => new Actor(learner, PROBE_ROWS, true).act(observations, masks));
  return ours.every((action, i) => Math.abs(action - theirs[i]) <= 1e-4 * (1 + Math.abs(action)));
}

function copyNormalizers(state: MemberState, from: MemberState): void {
  if (state.observationStats && from.observationStats) state.observationStats = structuredClone(from.observationStats);
  // An on-policy member tracks discounted returns, and any other single rewards.
  if (state.rewardStats && from.rewardStats && !state.replay === !from.replay)
    state.rewardStats = { ...from.rewardStats, open: new Float64Array(0) };
}

/** Gives an untrained member what `from` has learned. Throws unless the member then acts as `from` does. */
export function startFrom(source: AgentCode, state: MemberState, from: Agent, warmUp: number | undefined): void {
  const { name, definition } = source.algorithm;
  const learnerOf = (): Learner => new Learner(definition, state, source.network?.code);
  const changed = Object.entries(inheritedValues(source.algorithm, from)).filter(([hp, was]) => state.hp[hp] !== was);
  const refuse = (cause: string): never => {
    const settings = changed.map(([hp, was]) => `hp.${hp} is ${state.hp[hp]}, but from has ${was}`);
    throw new TypeError(
      settings.length > 0 && (name === from.algorithm.name || cause === '')
        ? `${OWNER}: ${settings.join(', and ')}. Its networks depend on that, so leave it out`
        : `${OWNER}: ${name} can't start from this ${from.algorithm.name} agent: ${[cause, ...settings].join('; ')}. To imitate it, use recordDataset and cloneBehavior`,
    );
  };
  if (changed.some(([hp]) => hp === 'normalizeObservations' || typeof state.hp[hp] === 'number')) refuse('');

  const policy = policyNetworks(learnerOf());
  for (const [network, own] of Object.entries(state.networks)) {
    const isTwin = !Object.hasOwn(from.state.networks, network);
    const donor = from.state.networks[isTwin ? network.replace(/^([^/]*?)\d+(?=\/|$)/, '$1') : network];
    const copy = donor && fitted(donor, own, definition.warmStart?.addedOutputs ?? 0);
    if (!copy && policy.includes(network))
      refuse(donor ? `its ${network} network is of another form` : `it has no network named ${network}`);
    if (!copy) continue;
    for (let i = 0; isTwin && i < copy.weights.length; i++)
      copy.weights[i] += TWIN_NOISE * own.weights[i % own.weights.length];
    state.networks[network] = copy;
  }
  copyNormalizers(state, from.state);
  const learner = learnerOf();
  if (!actAlike(learner, from.withStream(stream(0, 'probe')).learner))
    refuse('the same weights would give other actions');
  beginWarmUp(learner, warmUp);
}
