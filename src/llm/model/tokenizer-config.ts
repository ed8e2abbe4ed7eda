import { isRecord, parseOptions, z } from '../../core/options.js';
import type { Json } from '../../storage/json.js';

/** What a model's tokenizer files say, checked and combined. */
export interface TokenizerFiles {
  /** The content of tokenizer.json, with the added tokens of tokenizer_config.json too. */
  pipeline: Json & { added_tokens: { id: number; content: string; special?: boolean }[] };
  /** The text of `eos_token` and the other named special tokens, which chat templates may use. */
  named: Record<string, string>;
  /** Chat templates by name. The usual one is `default`. */
  templates: Map<string, string>;
  endToken: number | undefined;
}

interface RawTokenizerFiles {
  /** The contents of tokenizer.json, tokenizer_config.json and special_tokens_map.json. */
  tokenizer: Json;
  config: Json | undefined;
  specialTokensMap: Json | undefined;
  /** The .jinja files, by template name. If there are any, they replace the templates inside the config. */
  templates: Map<string, string>;
}

const addedSchema = z.looseObject({ content: z.string(), special: z.boolean().optional() });
const pipelineSchema = z.looseObject({
  added_tokens: z.array(addedSchema.extend({ id: z.int() })).default([]),
  model: z.custom<Json>(isRecord, { error: 'is required' }),
});
const configSchema = z.looseObject({
  added_tokens_decoder: z.record(z.string(), addedSchema).default({}),
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
});

/** The special tokens that the tokenizer classes of transformers assume where the config names none. */
const DEFAULT_TOKENS: Record<string, string[]> = {
  bos_token: ['<s>', '<|endoftext|>'],
  eos_token: ['</s>', '<|endoftext|>'],
  unk_token: ['<unk>', '<|endoftext|>'],
};

function inlineTemplates({ chat_template: inline }: z.output<typeof configSchema>): Map<string, string> {
  if (!inline) return new Map();
  return new Map(typeof inline === 'string' ? [['default', inline]] : inline.map((each) => [each.name, each.template]));
}

export function parseTokenizerFiles(files: RawTokenizerFiles): TokenizerFiles {
  const pipeline = parseOptions('tokenizer.json', pipelineSchema, files.tokenizer);
  const config = parseOptions('tokenizer_config.json', configSchema, files.config ?? {});
  const added = new Map(pipeline.added_tokens.map((token) => [token.content, token]));
  for (const [id, token] of Object.entries(config.added_tokens_decoder))
    added.set(token.content, { ...token, id: +id });
  pipeline.added_tokens = [...added.values()];

  // As in transformers, special_tokens_map.json counts only with an older config, which has no added_tokens_decoder.
  const given: Json = files.config?.added_tokens_decoder ? config : { ...config, ...files.specialTokensMap };
  const named: Record<string, string> = {};
  for (const key of ['bos', 'eos', 'unk', 'sep', 'pad', 'cls', 'mask'].map((kind) => `${kind}_token`)) {
    const token = key in given ? given[key] : DEFAULT_TOKENS[key]?.find((text) => added.has(text));
    const text = isRecord(token) ? token.content : token;
    if (typeof text === 'string') named[key] = text;
  }
  const end = added.get(named.eos_token)?.id ?? (pipeline.model.vocab as Json | undefined)?.[named.eos_token];
  const templates = files.templates.size > 0 ? files.templates : inlineTemplates(config);
  return { pipeline, named, templates, endToken: typeof end === 'number' ? end : undefined };
}
