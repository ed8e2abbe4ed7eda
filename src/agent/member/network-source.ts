import { isModuleRef, loadExport, type ResolvedRef, resolveRef } from '../../core/modules.js';
import type { MaybePromise } from '../../core/promise.js';
import { assertCustomNetwork, type CustomNetwork } from '../../nn/custom.js';

/** A custom network, with the module reference that it was loaded from, if any. A worker can load that too. */
export interface NetworkSource {
  code: CustomNetwork;
  ref?: ResolvedRef;
}

/** Loads the network that a module exports. If the export is a function, it is called with `ref.options`. */
export async function loadNetwork(owner: string, ref: ResolvedRef): Promise<NetworkSource> {
  const exported = await loadExport(ref);
  const code: unknown = typeof exported === 'function' ? await exported(ref.options) : exported;
  assertCustomNetwork(owner, code);
  if (code === exported && ref.options !== undefined)
    throw new TypeError(`${owner}: the network's export is no function, so it takes no options`);
  return { code, ref };
}

/** Checks the `network` option. Returns a promise only if a module has to be loaded. */
export function resolveNetwork(owner: string, given: unknown): MaybePromise<NetworkSource | undefined> {
  if (given === undefined) return undefined;
  if (isModuleRef(given)) return loadNetwork(owner, resolveRef(`${owner}: network`, given));
  assertCustomNetwork(owner, given);
  return { code: given };
}
