import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseTokenizerFiles, type TokenizerFiles } from '../../llm/model/tokenizer-config.js';
import { staysInside } from '../../storage/hub.js';
import { readJson } from '../../storage/json.js';

const TEMPLATES = 'additional_chat_templates';
const FILES = ['tokenizer.json', 'tokenizer_config.json', 'special_tokens_map.json', 'chat_template.jinja'];
/** Finch does not read these, but converters to GGUF look for them beside a merged model. */
const SENTENCEPIECE_FILES = ['tokenizer.model', 'added_tokens.json'];

export const NO_TOKENIZER = ". A tokenizer's save_pretrained in transformers writes it";

/** Whether a file is the tokenizer's or the generation config, which are downloaded and copied with the weights. */
export function isAuxiliaryFile(name: string): boolean {
  if ([...FILES, ...SENTENCEPIECE_FILES, 'generation_config.json'].includes(name)) return true;
  return name.startsWith(`${TEMPLATES}/`) && name.endsWith('.jinja') && staysInside(name);
}

async function readTemplates(folder: string): Promise<Map<string, string>> {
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
  return templates;
}

export async function readTokenizerFiles(folder: string): Promise<TokenizerFiles> {
  const [tokenizer, config, specialTokensMap] = await Promise.all(
    FILES.slice(0, 3).map((name) => readJson(join(folder, name))),
  );
  if (!tokenizer) throw new Error(`${folder} lacks tokenizer.json${NO_TOKENIZER}`);
  return parseTokenizerFiles({ tokenizer, config, specialTokensMap, templates: await readTemplates(folder) });
}
