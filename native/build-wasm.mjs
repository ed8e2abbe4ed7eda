// Builds dist/kernels.wasm, which ships in the package for machines where the addon can't be built.
import { join } from 'node:path';
import { build, flags, folder, readSources } from './sources.mjs';

await build(join(folder, '..', 'dist', 'kernels.wasm'), [], async () => {
  const { runClang } = await import('@yowasp/clang');
  const target = ['-msimd128', '-mbulk-memory', '-mnontrapping-fptoint', '-nostdlib', '-Wl,--no-entry,--strip-all'];
  const files = await runClang(['clang', ...flags, ...target, 'wasm.c', '-o', 'kernels.wasm'], readSources(), {
    fetchProgress() {},
  });
  return /** @type {Uint8Array} */ (files?.['kernels.wasm']);
});
