import fc from 'fast-check';
import { Box, Random, tf } from 'finch-rl';
import { describe, expect, it } from 'vitest';
import { ACTIVATION_NAMES, forward, offsetsOf, splitParameters } from '#src/nn/mlp.js';
import { createNetwork, resolveNet } from '#src/nn/network.js';
import { addLayer, removeLayer, resizeLayer } from '#src/nn/resize.js';

const SPEC = { outputs: 3, extraInputs: 0, outputGain: 1, free: [0.5, -0.5], target: true, noise: 0 };
const INPUT = Float32Array.from({ length: 20 }, (_, i) => 2 * Math.sin(i));

function outputs({ architecture, weights }, flat = weights, normal = undefined) {
  return tf.tidy(() =>
    forward(architecture, splitParameters(architecture, tf.tensor(flat)), tf.tensor(INPUT, [4, 5]), normal).dataSync(),
  );
}

/** Moves every number away from where it started, as training does. */
function train(network, random) {
  for (const key of ['weights', 'target', 'm'])
    network[key] = network[key].map((value) => value + 0.05 * random.normal());
  network.v = network.v.map(() => random.uniform(1, 2));
  return network;
}

const planOf = (spec) => ({ spec, space: new Box({ low: -9, high: 9, shape: [5] }) });
const make = (net, random) => train(createNetwork(planOf(SPEC), resolveNet(net), random), random);

describe('growing', () => {
  it('keeps the outputs of a network and of its target within 1e-5', () => {
    const steps = fc.array(fc.record({ deeper: fc.boolean(), at: fc.nat(), by: fc.integer({ min: 1, max: 20 }) }), {
      minLength: 1,
      maxLength: 5,
    });
    const hidden = fc.array(fc.integer({ min: 1, max: 24 }), { minLength: 1, maxLength: 3 });
    const property = fc.property(hidden, fc.constantFrom(...ACTIVATION_NAMES), steps, (hidden, activation, steps) => {
      const random = new Random(1);
      let network = make({ hidden, activation }, random);
      for (const { deeper, at, by } of steps) {
        const layers = network.architecture.hidden;
        const index = at % layers.length;
        const grown = deeper ? addLayer(network, index) : resizeLayer(network, index, layers[index].width + by, random);
        expect(grown.weights.length).toBeGreaterThan(network.weights.length);
        expect(outputs(grown)).toBeAllClose(outputs(network), { absolute: 1e-5, relative: 0 });
        expect(outputs(grown, grown.target)).toBeAllClose(outputs(network, network.target), {
          absolute: 1e-5,
          relative: 0,
        });
        expect(grown.weights.slice(-2)).toEqual(network.weights.slice(-2));
        network = train(grown, random);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('keeps the outputs under LayerNorm when it adds a layer', () => {
    const network = make({ hidden: [8, 6], layerNorm: true }, new Random(1));
    for (const index of [0, 1]) expect(outputs(addLayer(network, index))).toBeAllClose(outputs(network));
  });

  it("keeps Adam's moments, and gives new weights their layer's mean second moment", () => {
    const network = { ...make({ hidden: [4] }, new Random(1)), updates: 9 };
    const grown = resizeLayer(network, 0, 6, new Random(2));
    const mean = network.v.slice(0, 20).reduce((sum, value) => sum + value) / 20;
    expect(grown.v.slice(6, 12)).toBeAllClose([...network.v.slice(4, 8), mean, mean]);
    expect(grown.m.slice(6, 12)).toBeAllClose([...network.m.slice(4, 8), 0, 0]);
    expect(grown.updates).toBe(9);
    expect(addLayer(network, 0).v.every((value) => value >= 1)).toBe(true);
  });
});

it('growing a noisy network keeps its outputs, with and without noise, and shortening it keeps its noise', () => {
  const random = new Random(1);
  const network = train(createNetwork(planOf({ ...SPEC, noise: 0.5 }), resolveNet({ hidden: [6, 7] }), random), random);
  const ones = (shape) => tf.ones(shape);
  expect(outputs(network, network.weights, ones)).not.toBeAllClose(outputs(network));
  const shorter = removeLayer(network);
  expect(outputs(shorter, shorter.weights, ones)).not.toBeAllClose(outputs(shorter));
  for (const grown of [resizeLayer(network, 0, 9, random), resizeLayer(network, 1, 9, random), addLayer(network, 0)]) {
    for (const noise of [undefined, ones])
      expect(outputs(grown, grown.weights, noise)).toBeAllClose(outputs(network, network.weights, noise));
  }
});

describe('shrinking', () => {
  it('drops the units that matter least', () => {
    const network = make({ hidden: [6] }, new Random(1));
    const output = offsetsOf(network.architecture).layers[1];
    for (const unit of [1, 4]) network.weights.fill(0, output.weight + 3 * unit, output.weight + 3 * unit + 3);
    expect(outputs(resizeLayer(network, 0, 4, new Random(2)))).toBeAllClose(outputs(network));
  });

  it('removes the residual layer that adds least', () => {
    const random = new Random(1);
    const network = train(addLayer(make({ hidden: [6, 7] }, random), 0), random);
    expect(removeLayer(addLayer(network, 2))).toEqual(network);
  });

  it('folds a plain layer into the output, which is exact where the activation is linear', () => {
    const network = make({ hidden: [6, 7], activation: 'relu' }, new Random(1));
    const { bias } = offsetsOf(network.architecture).layers[1];
    for (const flat of [network.weights, network.target]) flat.fill(8, bias, bias + 7);
    const shorter = removeLayer(network);
    expect(shorter.architecture.hidden).toEqual([{ width: 6, residual: false }]);
    expect(outputs(shorter)).toBeAllClose(outputs(network), { absolute: 1e-4 });
    expect(outputs(shorter, shorter.target)).toBeAllClose(outputs(network, network.target), { absolute: 1e-4 });
  });
});
