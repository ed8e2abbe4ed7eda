// Builds dist/kernels.wasm, which ships in the package for machines where the addon can't be built.
import { join } from 'node:path';
import { build, flags, folder, readSources } from './sources.mjs';

await build(join(folder, '..', 'dist', 'kernels.wasm'), [], async () => {
  const { commands, runLLVM } = await import('@yowasp/clang');
  // This call only loads the toolchain, quietly. If clang loaded it, it would print progress whatever the options say.
  await runLLVM(undefined, {}, { fetchProgress() {} });
  const target = ['-msimd128', '-mbulk-memory', '-mnontrapping-fptoint', '-nostdlib', '-Wl,--no-entry,--strip-all'];
  try {
    const files = await commands.clang([...flags, ...target, 'wasm.c', '-o', 'kernels.wasm'], readSources());
    return /** @type {Uint8Array} */ (files?.['kernels.wasm']);
  } catch (error) {
    // Clang has printed the reason. The error itself holds the text of every source, which Node would print too.
    throw new Error(`clang could not build the WebAssembly kernels: ${error}`);
  }
});
