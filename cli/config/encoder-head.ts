// AgileRL's network is an encoder, a latent layer and a head. In Finch they are one stack of dense layers.
import { count, z } from '../../src/core/options.js';
import { foldName, show, suggest } from '../../src/core/text.js';
import { ACTIVATION_NAMES } from '../../src/nn/mlp.js';
import { UsageError } from '../exit.js';
import { typed } from './assemble.js';
import { after, type Entry, isAmong, moved, type Warnings, whereOf } from './entry.js';

const SECTIONS = 'encoder_config head_config';
const OUTER = `${SECTIONS} latent_dim min_latent_dim max_latent_dim arch simba recurrent random_seed squash_output
  has_evolvable_encoder clip_actions normalize_actions`;
const INNER = `hidden_size activation layer_norm min_mlp_nodes max_mlp_nodes min_hidden_layers max_hidden_layers
  channel_size kernel_size stride_size min_channel_size max_channel_size hidden_state_size output_activation init_layers
  output_vanish output_layernorm arch num_blocks scale_factor min_blocks max_blocks latent_dim min_latent_dim
  max_latent_dim vector_space_mlp num_layers min_layers max_layers min_hidden_state_size max_hidden_state_size dropout
  use_hidden_state mlp_config cnn_config`;

const widths = z.array(count);

/** The entries of the encoder, latent layer and head, and which of them have been read. */
class NetworkKeys {
  readonly unread = new Set<Entry>();
  private readonly byKey = new Map<string, Entry>();

  add(entry: Entry, path: string[]): void {
    // A multi-input encoder has one configuration for vectors and one for images.
    const [part, ...rest] = path.filter(
      (name, at) => at !== 1 || at === path.length - 1 || !isAmong(name, 'mlp_config cnn_config'),
    );
    if (isAmong(part, SECTIONS) && rest.length > 0 && !isAmong(rest[0], INNER))
      throw new UsageError(
        `${whereOf(entry)}: unknown key ${show(entry.key)}. ${suggest(rest[0], INNER.split(/\s+/))}`,
      );
    const key = foldName([part, ...rest].join('.'));
    this.unread.delete(this.byKey.get(key) as Entry);
    this.byKey.set(key, entry);
    this.unread.add(entry);
  }

  read<T>(key: string, schema: z.ZodType<T>): T | undefined {
    const entry = this.byKey.get(foldName(key));
    if (!entry || entry.value === null) return undefined;
    this.unread.delete(entry);
    return typed(entry, schema) as T;
  }

  /** A setting for the whole stack: the head's, or else the encoder's. An encoder's that differs stays unread. */
  either<T>(name: string, schema: z.ZodType<T>): T | undefined {
    const [head, encoder] = [
      this.read(`head_config.${name}`, schema),
      this.byKey.get(foldName(`encoder_config.${name}`)),
    ];
    const differs = head !== undefined && encoder && encoder.value !== null && typed(encoder, schema) !== head;
    return differs ? head : (this.read(`encoder_config.${name}`, schema) ?? head);
  }
}

const present = (values: (number | undefined)[]): number[] => values.filter((value) => value !== undefined);

function denseOf(network: NetworkKeys, hasImages: boolean): Record<string, unknown> {
  const encoder = network.read('encoder_config.hidden_size', widths) ?? [];
  const latent = present([network.read('latent_dim', count)]);
  const head = network.read('head_config.hidden_size', widths) ?? [];
  const hidden = [...encoder, ...latent, ...head];
  if (hidden.length === 0) return {};
  const limit = (end: 'min' | 'max', given: (number | undefined)[], start: number[]): number | undefined =>
    present(given).length > 0 ? Math[end](...present(given), ...start) : undefined;
  const width = (end: 'min' | 'max'): number | undefined => {
    const keys = [`encoder_config.${end}_mlp_nodes`, `head_config.${end}_mlp_nodes`, `${end}_latent_dim`];
    return limit(
      end,
      keys.map((key) => network.read(key, count)),
      hidden,
    );
  };
  const depth = (end: 'min' | 'max'): number | undefined => {
    const ofEncoder = hasImages ? undefined : network.read(`encoder_config.${end}_hidden_layers`, count);
    const ofHead = network.read(`head_config.${end}_hidden_layers`, count);
    const layers = (ofEncoder ?? encoder.length) + latent.length + (ofHead ?? head.length);
    return limit(end, (ofEncoder ?? ofHead) ? [layers] : [], [hidden.length]);
  };
  return { hidden, minWidth: width('min'), maxWidth: width('max'), minLayers: depth('min'), maxLayers: depth('max') };
}

function cnnOf(network: NetworkKeys, channels: number[]): Record<string, unknown> {
  return {
    'cnn.channels': channels,
    'cnn.kernels': network.read('encoder_config.kernel_size', widths),
    'cnn.strides': network.read('encoder_config.stride_size', widths),
    'cnn.padding': 'valid',
    'cnn.minChannels': network.read('encoder_config.min_channel_size', count),
    'cnn.maxChannels': network.read('encoder_config.max_channel_size', count),
    'cnn.maxLayers': network.read('encoder_config.max_hidden_layers', count),
  };
}

export function fromEncoderAndHead(entries: readonly Entry[], warnings: Warnings): Entry[] {
  const network = new NetworkKeys();
  const others = entries.filter((entry) => {
    const path = after(entry, 'network');
    if (!path || !isAmong(path[0], OUTER)) return true;
    network.add(entry, path);
    return false;
  });
  const [first] = network.unread;
  if (!first) return others;
  const channels = network.read('encoder_config.channel_size', widths);
  const settings = {
    ...denseOf(network, channels !== undefined),
    ...(channels && cnnOf(network, channels)),
    activation: network.either('activation', z.enum(ACTIVATION_NAMES)) ?? 'relu',
    layerNorm: network.either('layer_norm', z.boolean()),
    lstm: network.read('encoder_config.hidden_state_size', count),
  };
  for (const entry of network.unread) {
    const isOtherKind = isAmong(entry.path[1], 'simba recurrent') && entry.value === true;
    warnings.ignored(entry, isOtherKind ? 'the encoder is made of plain dense layers' : undefined);
  }
  const source = { ...first, key: first.key.split('.')[0], text: undefined, implied: true };
  const made = Object.entries(settings).filter(([, value]) => value !== undefined);
  return [...made.map(([key, value]) => moved(source, `network.${key}`, [], value)), ...others];
}
