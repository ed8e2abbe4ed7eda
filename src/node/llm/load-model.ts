import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { matching, parseOptions, pathSchema, signalSchema, z } from '../../core/options.js';
import { messageOf, show, suggest } from '../../core/text.js';
import { parseModelSpec, textConfigOf } from '../../llm/model/config.js';
import type { ModelData } from '../../llm/model/data.js';
import type { LoadModelOptions } from '../../llm/model/files.js';
import { fingerprintOf } from '../../llm/model/fingerprint.js';
import { ADAPTER_CONFIG } from '../../llm/model/peft-config.js';
import { staysInside } from '../../storage/hub.js';
import { type Json, readJson } from '../../storage/json.js';
import { openFolder, openHub, type Repository } from '../../storage/repository.js';
import { isAuxiliaryFile, NO_TOKENIZER, readTokenizerFiles } from './tokenizer-files.js';
import { assertMayFit, readWeights } from './weights.js';

const isRevision = (value: unknown): boolean => typeof value === 'string' && staysInside(value);
const optionsSchema = z.strictObject({
  revision: matching<string>('a branch, tag or commit', isRevision).optional(),
  verbose: z.boolean().default(true),
  signal: signalSchema.optional(),
});

const HUB_ID = /^(?!.*(--|\.\.))\w[\w.-]*(\/\w[\w.-]*)?$/;
const WEIGHTS = 'model.safetensors';
const INDEX = 'model.safetensors.index.json';
const indexSchema = z.object({ weight_map: z.record(z.string(), z.string()) });

/** Suggests the folder that a mistyped path may have meant, as the end of an error message. */
function suggestFolder(path: string): string {
  try {
    const advice = suggest(basename(path), readdirSync(dirname(path)));
    return advice.startsWith('Did') ? `. ${advice}` : '';
  } catch {
    return '';
  }
}

async function openRepository(
  source: string,
  options: LoadModelOptions,
): Promise<{ name: string; repository: Repository }> {
  const found = existsSync(source) ? statSync(source) : undefined;
  const isId = HUB_ID.test(source);
  // An empty output folder that is named after a hub id must not hide the model on the hub.
  if (found?.isDirectory() && !(isId && readdirSync(source).length === 0)) {
    if (options.revision !== undefined) throw new Error('it is a folder, and only a hub id can have a revision');
    return { name: resolve(source), repository: await openFolder(resolve(source)) };
  }
  if (found?.isFile())
    throw new Error('it is a file. Give the folder that holds config.json and the safetensors files');
  if (/^https?:/.test(source)) throw new Error('it is a web address. Give a hub id, such as "owner/name", or a folder');
  if (!isId) throw new Error(`there is no such folder${suggestFolder(source)}`);
  try {
    return { name: source, repository: await openHub(source, options) };
  } catch (cause) {
    throw new Error(`no model folder has this path, and ${messageOf(cause)}${suggestFolder(source)}`, { cause });
  }
}

function missingFileError({ partial }: Repository, what: string, advice = ''): Error {
  return new Error(partial ? `the cached copy lacks ${what}, and ${partial}` : `it lacks ${what}${advice}`);
}

async function fetchJson(repository: Repository, name: string): Promise<Json | undefined> {
  if (!repository.files.has(name)) return undefined;
  await repository.fetch([name]);
  return readJson(join(repository.folder, name));
}

async function readConfig(repository: Repository): Promise<Json> {
  const config = await fetchJson(repository, 'config.json');
  if (config) return config;
  const adapter = await fetchJson(repository, ADAPTER_CONFIG);
  if (adapter) {
    const base = JSON.stringify(adapter.base_model_name_or_path);
    throw new Error(
      `it is a LoRA adapter, not a model. Its base model is ${base}; loadAgent loads an adapter's folder`,
    );
  }
  const gguf = [...repository.files.keys()].some((name) => name.endsWith('.gguf'));
  throw missingFileError(
    repository,
    'config.json',
    gguf ? '. GGUF is not supported: only safetensors in F32, F16 or BF16' : '',
  );
}

async function weightFiles(repository: Repository): Promise<string[]> {
  const { files } = repository;
  if (files.has(WEIGHTS)) return [WEIGHTS];
  const index = await fetchJson(repository, INDEX);
  if (!index) {
    const names = [...files.keys()];
    if (names.some((name) => /^model-\d+-of-\d+\.safetensors$/.test(name))) throw missingFileError(repository, INDEX);
    const other = names.find((name) => /^(?!training_args).*\.(bin|pth?|ckpt|h5|msgpack|gguf|onnx)$/.test(name));
    const advice = `, and has only ${other}. Only safetensors files are read: save_pretrained in transformers writes them`;
    throw missingFileError(repository, WEIGHTS, other && advice);
  }
  const shards = [...new Set(Object.values(parseOptions(INDEX, indexSchema, index).weight_map))].sort();
  for (const shard of shards) {
    if (!staysInside(shard)) throw new Error(`${INDEX} names a shard outside the model's folder: ${show(shard)}`);
    if (!files.has(shard)) throw missingFileError(repository, `the shard ${shard}`, `, which ${INDEX} lists`);
  }
  return shards;
}

async function load(source: string, options: LoadModelOptions): Promise<ModelData> {
  const { name, repository } = await openRepository(source, options);
  const { folder, files } = repository;
  const json = await readConfig(repository);
  const spec = parseModelSpec(json);
  const shards = await weightFiles(repository);
  if (!files.has('tokenizer.json')) throw missingFileError(repository, 'tokenizer.json', NO_TOKENIZER);
  const fileBytes = shards.reduce((sum, shard) => sum + (files.get(shard) ?? 0), 0);
  assertMayFit(spec, fileBytes);
  // The weights are fetched last, so a cached copy that has them has the other files too.
  const smallFiles = [...files.keys()].filter(isAuxiliaryFile);
  await repository.fetch([...smallFiles, ...shards]);
  await repository.finish();

  const { endToken } = await readTokenizerFiles(folder);
  const generation = await readJson(join(folder, 'generation_config.json'));
  const { mlpWidth, tied, dtype, ...config } = spec;
  const isToken = (id: unknown): id is number =>
    typeof id === 'number' && Number.isInteger(id) && id >= 0 && id < config.vocabulary;
  const endTokens = [
    ...new Set([endToken, generation?.eos_token_id, textConfigOf(json).eos_token_id].flat().filter(isToken)),
  ];
  const paths = shards.map((shard) => join(folder, shard));
  const weights = await readWeights(paths, spec, options.signal);
  const fingerprint = fingerprintOf(spec, weights);
  return { name, revision: options.revision, folder, fingerprint, config: { ...config, endTokens }, ...weights };
}

/** Loads a model from a folder or, if there is none at that path, from the hub. */
export async function loadModelData(source: string | URL, options: LoadModelOptions = {}): Promise<ModelData> {
  const path = pathSchema.safeParse(source).data;
  if (!path) throw new TypeError(`loadModel: the source must be a hub id or a folder, got ${show(source)}`);
  const checked = parseOptions('loadModel', optionsSchema, options);
  try {
    checked.signal?.throwIfAborted();
    return await load(path, checked);
  } catch (cause) {
    checked.signal?.throwIfAborted();
    throw new Error(`Cannot load the model ${path}: ${messageOf(cause)}`, { cause });
  }
}
