import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isRecord, parseOptions, z } from '../../core/options.js';
import { staysInside } from '../../storage/hub.js';
import { type Json, readJson } from '../../storage/json.js';

const TEMPLATES = 'additional_chat_templates';
const FILES = ['tokenizer.json', 'tokenizer_config.json', 'special_tokens_map.json', 'chat_template.jinja'];

export const NO_TOKENIZER = ". A tokenizer's save_pretrained in transformers writes it";

export function isTokenizerFile(name: string): boolean {
  return FILES.includes(name) || (name.startsWith(`${TEMPLATES}/`) && name.endsWith('.jinja') && staysInside(name));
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

export interface TokenizerFiles {
  /** The content of tokenizer.json. */
  pipeline: z.output<typeof pipelineSchema>;
  /** The text of `eos_token` and the like, which templates may use. */
  named: Record<string, string>;
  /** Chat templates by name. The usual one is `default`. */
  templates: Map<string, string>;
  endToken: number | undefined;
}

/** What the tokenizer classes of transformers assume where a config is silent. */
const DEFAULT_TOKENS: Record<string, string[]> = {
  bos_token: ['<s>', '<|endoftext|>'],
  eos_token: ['</s>', '<|endoftext|>'],
  unk_token: ['<unk>', '<|endoftext|>'],
};

async function readTemplates(folder: string, config: z.output<typeof configSchema>): Promise<Map<string, string>> {
  const templates = new Map<string, string>();
  const extra = (await readdir(join(folder, TEMPLATES)).catch(() => [])).filter((name) => name.endsWith('.jinja'));
  const files = [
    ['default', 'chat_template.jinja'],
    ...extra.map((name) => [name.slice(0, -6), join(TEMPLATES, name)]),
  ];
  for (const [name, file] of files) {
    const text = await readFile(join(folder, file), 'utf8').catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
    });
    if (text) templates.set(name, text);
  }
  const { chat_template: inline } = config;
  if (templates.size > 0 || !inline) return templates;
  return new Map(typeof inline === 'string' ? [['default', inline]] : inline.map((each) => [each.name, each.template]));
}

export async function readTokenizerFiles(folder: string): Promise<TokenizerFiles> {
  const [json, settings, map] = await Promise.all(FILES.slice(0, 3).map((name) => readJson(join(folder, name))));
  if (!json) throw new Error(`${folder} lacks tokenizer.json${NO_TOKENIZER}`);
  const pipeline = parseOptions('tokenizer.json', pipelineSchema, json);
  const config = parseOptions('tokenizer_config.json', configSchema, settings ?? {});
  const added = new Map(pipeline.added_tokens.map((token) => [token.content, token]));
  for (const [id, token] of Object.entries(config.added_tokens_decoder))
    added.set(token.content, { ...token, id: +id });
  pipeline.added_tokens = [...added.values()];

  // As in transformers, the map counts only beside a config of the older kind.
  const given: Json = settings?.added_tokens_decoder ? config : { ...config, ...map };
  const named: Record<string, string> = {};
  for (const key of ['bos', 'eos', 'unk', 'sep', 'pad', 'cls', 'mask'].map((kind) => `${kind}_token`)) {
    const token = key in given ? given[key] : DEFAULT_TOKENS[key]?.find((text) => added.has(text));
    const text = isRecord(token) ? token.content : token;
    if (typeof text === 'string') named[key] = text;
  }
  const end = added.get(named.eos_token)?.id ?? (pipeline.model.vocab as Json | undefined)?.[named.eos_token];
  const templates = await readTemplates(folder, config);
  return { pipeline, named, templates, endToken: typeof end === 'number' ? end : undefined };
}
