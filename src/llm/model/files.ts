import { Service } from '../../core/service.js';
import type { ModelData } from './data.js';
import type { TokenizerFiles } from './tokenizer-config.js';

export interface LoadModelOptions {
  /** A branch, tag or commit on the hub. Default `main`. */
  revision?: string;
  /** Whether a download shows its progress on standard error. Default true. */
  verbose?: boolean;
  signal?: AbortSignal;
}

/** @internal Reads pretrained models. */
interface ModelFiles {
  /** Loads a model from a folder or, if there is none at that path, from the hub. */
  loadModelData(source: string | URL, options?: LoadModelOptions): Promise<ModelData>;
  readTokenizerFiles(folder: string): Promise<TokenizerFiles>;
}

/** @internal */
export const modelFiles = new Service<ModelFiles>('Loading a language model');
