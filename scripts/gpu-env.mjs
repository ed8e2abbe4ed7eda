// Prepares the two GPU backends to run without a GPU, for tests: tfjs-node-gpu's own binding over conda-forge's CPU
// libtensorflow, and WebGPU over Chromium's SwiftShader. Needs Linux, micromamba, g++ and Debian's chromium.
// Usage: node scripts/gpu-env.mjs [cuda|webgpu]. Prints the environment variables to set.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const folder = fileURLToPath(new URL('../.cache/cuda', import.meta.url));
const SWIFTSHADER = '/usr/lib/chromium/vk_swiftshader_icd.json';

/**
 * @param {string} command
 * @param {string[]} args
 */
function run(command, args) {
  execFileSync(command, args, { cwd: folder, stdio: ['ignore', 2, 2] });
}

function cuda() {
  const modules = join(folder, 'node_modules');
  const conda = join(folder, 'conda');
  const tfjs = join(modules, '@tensorflow/tfjs-node-gpu');
  const binding = join(tfjs, 'lib/napi-v8/tfjs_binding.node');
  if (!existsSync(binding)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), '{}');
    run('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '@tensorflow/tfjs-node-gpu@4.22.0']);
    // Without its own copies, tfjs-node-gpu shares these packages with Finch, as it does in a user's project.
    for (const name of ['core', 'layers', 'backend-cpu'])
      rmSync(join(modules, `@tensorflow/tfjs-${name}`), { recursive: true });
    run('micromamba', ['create', '-y', '-q', '-p', conda, '-c', 'conda-forge', 'libtensorflow=2.19.*=cpu*']);
    mkdirSync(join(binding, '..'), { recursive: true });
    run('g++', [
      ...['-std=c++17', '-O1', '-w', '-shared', '-fPIC', '-o', binding],
      ...['tfjs_backend.cc', 'tfjs_binding.cc'].map((name) => join(tfjs, 'binding', name)),
      ...[`-I${createRequire(import.meta.url)('node-api-headers').include_dir}`, `-I${conda}/include`],
      ...[`-L${conda}/lib`, `-Wl,-rpath,${conda}/lib`, '-ltensorflow', '-ltensorflow_framework'],
    ]);
  }
  return { NODE_PATH: modules, LD_PRELOAD: join(conda, 'lib/libstdc++.so.6') };
}

function webgpu() {
  if (!existsSync(SWIFTSHADER)) throw new Error(`${SWIFTSHADER} is missing. Install Debian's chromium.`);
  // Chromium's folder also has the Vulkan loader.
  return { VK_ICD_FILENAMES: SWIFTSHADER, LD_LIBRARY_PATH: dirname(SWIFTSHADER) };
}

/**
 * The environment variables with which a process can use a device on this machine.
 * @param {string} device
 * @returns {Record<string, string>}
 */
export function gpuEnv(device) {
  if (device !== 'cuda' && device !== 'webgpu') throw new Error(`Unknown device "${device}". Use cuda or webgpu.`);
  return { ...(device === 'cuda' ? cuda() : webgpu()), FINCH_SOFTWARE_GPU: '1' };
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [name, value] of Object.entries(gpuEnv(process.argv[2]))) console.log(`${name}=${value}`);
