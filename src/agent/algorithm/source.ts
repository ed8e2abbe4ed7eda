import {
  importModule,
  isEntryScript,
  isModuleRef,
  isPlainData,
  loadExport,
  pathOf,
  type ResolvedRef,
  resolveRef,
} from '../../core/modules.js';
import { NotPortable } from '../../core/not-portable.js';
import { show } from '../../core/text.js';
import type { LoadedAlgorithm } from '../member/member.js';
import { type AlgorithmBase, isAlgorithm } from './definition.js';

/** Loads the algorithm that a module exports. If the export is a function, it is called with `ref.options`. */
export async function loadAlgorithm(ref: ResolvedRef): Promise<AlgorithmBase> {
  const exported = await loadExport(ref);
  const where = `The ${ref.exportName ?? 'default'} export of ${pathOf(ref.module)}`;
  const algorithm: unknown = typeof exported === 'function' ? await exported(ref.options) : exported;
  if (!isAlgorithm(algorithm)) throw new TypeError(`${where} must be made by defineAlgorithm, got ${show(algorithm)}`);
  if (algorithm === exported && ref.options !== undefined)
    throw new TypeError(`${where} is no function, so it takes no options`);
  return algorithm;
}

export async function resolveAlgorithm(owner: string, given: unknown): Promise<LoadedAlgorithm<AlgorithmBase>> {
  if (isAlgorithm(given)) return { algorithm: given };
  if (!isModuleRef(given)) throw notAnAlgorithm(owner, given);
  const ref = resolveRef(owner, given);
  return { algorithm: await loadAlgorithm(ref), ref };
}

export function notAnAlgorithm(owner: string, given: unknown): Error {
  return new TypeError(`${owner}: expected an algorithm, such as PPO or one from defineAlgorithm, got ${show(given)}`);
}

export function algorithmNotPortable({ name }: AlgorithmBase): NotPortable {
  return new NotPortable(
    `load the algorithm ${name}`,
    'it from a module other than the running script, with "module: import.meta.url" in its definition',
  );
}

/** The module reference by which a worker can load the algorithm. Undefined if there is none. */
export async function portableRef({
  algorithm,
  ref,
}: LoadedAlgorithm<AlgorithmBase>): Promise<ResolvedRef | undefined> {
  if (ref) return isPlainData(ref.options) ? ref : undefined;
  const { module } = algorithm.definition;
  if (module === undefined || isEntryScript(module)) return undefined;
  const exports = await importModule(module);
  // Exports are matched by the algorithm's name and not by identity, since a loader may have given the caller another
  // instance of the module.
  const names = Object.keys(exports).filter((key) => isAlgorithm(exports[key]) && exports[key].name === algorithm.name);
  const exportName = names.find((key) => exports[key] === algorithm) ?? names[0];
  return exportName === undefined ? undefined : { module, exportName };
}
