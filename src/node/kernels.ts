// Chooses between the native addon and the WebAssembly kernels.
import { readFileSync } from 'node:fs';
import { warnOnce } from '../core/warn.js';
import type { Kernels } from '../engine/instructions.js';
import { kernelLoader } from '../engine/kernels.js';
import { wasmBinary, wasmKernels } from '../engine/wasm.js';
import { type Addon, loadAddon, nativeKernels } from './addon.js';

function load(): Kernels {
  const wanted = process.env.FINCH_KERNELS;
  if (wanted === 'wasm') return wasmKernels();
  if (wanted && wanted !== 'native') throw new Error(`FINCH_KERNELS must be "native" or "wasm", not "${wanted}".`);
  let addon: Addon;
  try {
    addon = loadAddon();
  } catch (cause) {
    const reason = (cause as Error).message.split('\n')[0];
    if (wanted) throw new Error(`FINCH_KERNELS is "native", but the addon can't be loaded: ${reason}.`, { cause });
    const fallback = wasmKernels();
    warnOnce(`using the slower WebAssembly kernels, as the native addon can't be loaded: ${reason}.`);
    return fallback;
  }
  return nativeKernels(addon, process.env.FINCH_INSTRUCTIONS);
}

/** Compiles the addon now if it has to be, since in a worker's job that would look like a stall. */
export function prepareAddon(): void {
  try {
    if (process.env.FINCH_KERNELS !== 'wasm') loadAddon();
  } catch {
    // Whoever needs the kernels reports this, or falls back.
  }
}

// This file runs from dist/src/node.
wasmBinary.provide(() => readFileSync(new URL('../../kernels.wasm', import.meta.url)));
kernelLoader.provide(load);
