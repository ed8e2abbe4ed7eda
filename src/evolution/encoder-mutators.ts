import type { MemberState } from '../agent/member/state.js';
import type { Random } from '../core/random.js';
import type { CnnSettings } from '../nn/cnn-options.js';
import type { Encoder } from '../nn/encoder.js';
import type { NetworkState } from '../nn/network.js';
import { addConvolution, removeConvolution, resizeChannels, resizeKernel, resizeLstm } from '../nn/resize-encoder.js';

const CHANNEL_STEP = 8;
const LSTM_STEP = 16;
const KERNELS = { least: 3, most: 9 };

/** Adds `step` to `size`, stopping at the limit and at half of `size`. A size that is already past the limit stays. */
function steppedSize(size: number, step: number, least: number, most: number): number {
  return step > 0
    ? Math.max(size, Math.min(most, size + step))
    : Math.min(size, Math.max(least, size + step, Math.ceil(size / 2)));
}

type Change = (network: NetworkState, encoder: Encoder) => NetworkState;

/**
 * The possible changes of depth, or else of size, with their names. A change that the limits forbid returns its input.
 */
function changesFor({ net }: MemberState, depth: boolean, random: Random): [string, Change][] {
  const { minChannels, maxChannels, maxLayers } = net.cnn ?? ({} as CnnSettings);
  // One draw picks the layer in all networks, so that networks of the same shape stay the same shape.
  const layerPosition = random.uniform();
  const onImages =
    (change: (network: NetworkState, image: number, index: number, encoder: Encoder) => NetworkState | false): Change =>
    (network, encoder) =>
      encoder.images.reduce(
        (changed, { layers }, image) =>
          change(changed, image, Math.floor(layerPosition * layers.length), encoder) || changed,
        network,
      );
  if (depth) {
    return [
      [
        'add convolution',
        onImages(
          (network, image, index, { images }) =>
            images[image].layers.length < maxLayers && addConvolution(network, image, index, random),
        ),
      ],
      [
        'remove convolution',
        onImages(
          (network, image, _, { images }) =>
            images[image].layers.some(({ residual }) => residual) && removeConvolution(network, image, random),
        ),
      ],
    ];
  }
  return ([1, -1] as const).flatMap((sign): [string, Change][] => [
    [
      sign > 0 ? 'more channels' : 'fewer channels',
      onImages((network, image, index, { images }) => {
        const { channels } = images[image].layers[index];
        const next = steppedSize(channels, sign * CHANNEL_STEP, minChannels, maxChannels);
        return next !== channels && resizeChannels(network, image, index, next, random);
      }),
    ],
    [
      sign > 0 ? 'larger kernel' : 'smaller kernel',
      onImages((network, image, index, { images, padding }) => {
        const { kernel, stride, residual } = images[image].layers[index];
        const next = kernel + 2 * sign;
        const fits = Math.min(kernel, next) >= stride && (sign > 0 ? next <= KERNELS.most : next >= KERNELS.least);
        return (
          fits && (padding === 'same' || residual) && resizeKernel(network, image, index, sign > 0 ? 2 : -2, random)
        );
      }),
    ],
    [
      sign > 0 ? 'widen LSTM' : 'narrow LSTM',
      (network, { lstm }) => {
        const next = steppedSize(lstm, sign * LSTM_STEP, net.minWidth, net.maxWidth);
        return lstm > 0 && next !== lstm ? resizeLstm(network, next, random) : network;
      },
    ],
  ]);
}

/**
 * Changes the depth of every CNN, or else a width or a kernel. Returns the change's name, or undefined if the limits
 * allow none.
 */
export function mutateEncoders(state: MemberState, depth: boolean, random: Random): string | undefined {
  const changes = changesFor(state, depth, random);
  random.shuffle(changes);
  for (const [label, change] of changes) {
    let changed = false;
    for (const [name, network] of Object.entries(state.networks)) {
      const { encoder } = network.architecture;
      if (encoder) state.networks[name] = change(network, encoder);
      changed ||= state.networks[name] !== network;
    }
    if (changed) return label;
  }
  return undefined;
}
