// A model is never sent to a cluster's workers. Each worker loads its own copy by name, and checks that it is the same.
import { createHash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { pathWithin, underRoot } from '../../cluster/confinement.js';
import type { ModelData } from '../../llm/model/data.js';
import { loadModelData } from './load-model.js';
import { readTokenizerFiles } from './tokenizer-files.js';

export interface ModelName extends Pick<ModelData, 'revision' | 'fingerprint'> {
  /** A hub id, or a folder as `./` and its path from the root. */
  name: string;
  /** A hash of what the fingerprint leaves out: the tokenizer, the templates and the limits. */
  text: string;
}

async function hashTextSettings({ folder, config }: ModelData): Promise<string> {
  const { templates, ...tokenizer } = await readTokenizerFiles(folder);
  const all = [tokenizer, [...templates].sort(), config.context, config.endTokens];
  return createHash('sha256').update(JSON.stringify(all)).digest('hex');
}

/** Describes a model so that a worker can find it. Throws if the model's folder is outside `root`. */
export async function nameModel(owner: string, model: ModelData, root: string): Promise<ModelName> {
  const { name, revision, fingerprint } = model;
  const named = { name, revision, fingerprint, text: await hashTextSettings(model) };
  if (!isAbsolute(name)) return named;
  const path = pathWithin(root, realpathSync(name));
  if (path !== undefined) return { ...named, name: `./${path}` };
  throw new TypeError(
    `${owner}: on a cluster, workers load a model by its hub id or from a folder under the root, ${root}. ` +
      `Move ${name} there, or set cluster.root`,
  );
}

/** The models that this worker has loaded, so that overlapping runs share one copy. */
const loaded = new Map<string, WeakRef<ModelData>>();

/** Loads the model that a coordinator named. Throws if this machine's copy differs from the coordinator's. */
export async function findModel(wanted: ModelName, root: string, signal: AbortSignal): Promise<ModelData> {
  const { name, revision, fingerprint, text } = wanted;
  const path = underRoot(root, name);
  const isFolder = name.startsWith('./');
  if (isFolder && !existsSync(path))
    throw new Error(`there is no model at ${path}. Copy its folder there, or set --root`);
  const key = JSON.stringify([name, fingerprint, text]);
  const model = loaded.get(key)?.deref() ?? (await loadModelData(isFolder ? path : name, { revision, signal }));
  if (model.fingerprint !== fingerprint || (await hashTextSettings(model)) !== text) {
    const what = model.fingerprint === fingerprint ? 'another tokenizer or config' : 'other weights';
    const advice = isFolder ? 'Copy its folder there again' : 'Give loadModel a commit as its revision';
    throw new Error(`the model in ${model.folder} has ${what} than the coordinator's. ${advice}`);
  }
  loaded.set(key, new WeakRef(model));
  return model;
}
