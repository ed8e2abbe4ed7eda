// Prepares a GPU back end to run without a GPU, for tests, and prints the environment variables to set.
// Usage: node scripts/gpu-env.mjs cuda|tensorflow|webgpu. Needs Linux, pip, micromamba, g++ and Debian's chromium.
//   cuda         The stand-in driver, NVRTC and cuBLAS of ./cuda-stand-in.
//   tensorflow   tfjs-node-gpu's own binding, over conda-forge's CPU libtensorflow.
//   webgpu       Dawn over Chromium's SwiftShader.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const cache = fileURLToPath(new URL('../.cache', import.meta.url));
const STAND_IN = fileURLToPath(new URL('cuda-stand-in', import.meta.url));
const REQUIREMENTS = fileURLToPath(new URL('../requirements/cuda.txt', import.meta.url));
const SWIFTSHADER = '/usr/lib/chromium/vk_swiftshader_icd.json';

/**
 * @param {string} cwd
 * @param {string} command
 * @param {string[]} args
 */
function run(cwd, command, args) {
  execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] });
}

/**
 * A folder of the cache for what is made from `sources`. `make` fills it, unless that has been done.
 * @param {string} name
 * @param {string[]} sources
 * @param {(folder: string) => void} make
 */
function cached(name, sources, make) {
  const folder = join(cache, name, createHash('sha256').update(sources.join()).digest('hex').slice(0, 12));
  if (existsSync(folder)) return folder;
  const building = `${folder}.${process.pid}`;
  mkdirSync(building, { recursive: true });
  try {
    make(building);
    // Another process may have finished the same build meanwhile.
    if (!existsSync(folder)) renameSync(building, folder);
  } finally {
    rmSync(building, { recursive: true, force: true });
  }
  return folder;
}

/** A folder of Python packages with NVIDIA's own libraries and headers. */
export function cudaPackages() {
  return cached('cuda-packages', [readFileSync(REQUIREMENTS, 'utf8')], (folder) =>
    run(folder, 'python3', ['-m', 'pip', 'install', '-q', '--no-deps', '--target', folder, '-r', REQUIREMENTS]),
  );
}

function cuda() {
  const names = readdirSync(STAND_IN).sort();
  const sources = [STAND_IN, ...names.map((name) => readFileSync(join(STAND_IN, name), 'utf8'))];
  const folder = cached('cuda-stand-in', sources, (building) => {
    run(STAND_IN, 'g++', [
      ...['-std=c++20', '-O3', '-Wall', '-shared', '-fPIC', '-pthread', '-o', join(building, 'libcuda.so.1')],
      ...['-isystem', join(cudaPackages(), 'nvidia/cu13/include'), `-DDEVICE_HEADER="${join(STAND_IN, 'device.h')}"`],
      ...[...names.filter((name) => name.endsWith('.cpp')), '-ldl'],
    ]);
    for (const name of ['nvrtc', 'cublas']) symlinkSync('libcuda.so.1', join(building, `lib${name}.so.13`));
  });
  return { FINCH_CUDA_PATH: folder };
}

function tensorflow() {
  const folder = join(cache, 'tensorflow');
  const modules = join(folder, 'node_modules');
  const conda = join(folder, 'conda');
  const tfjs = join(modules, '@tensorflow/tfjs-node-gpu');
  const binding = join(tfjs, 'lib/napi-v8/tfjs_binding.node');
  if (!existsSync(binding)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, 'package.json'), '{}');
    run(folder, 'npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund', '@tensorflow/tfjs-node-gpu@4.22.0']);
    // Without its own copies, tfjs-node-gpu shares these packages with Finch, as it does in a user's project.
    for (const name of ['core', 'layers', 'backend-cpu'])
      rmSync(join(modules, `@tensorflow/tfjs-${name}`), { recursive: true });
    run(folder, 'micromamba', ['create', '-y', '-q', '-p', conda, '-c', 'conda-forge', 'libtensorflow=2.19.*=cpu*']);
    mkdirSync(join(binding, '..'), { recursive: true });
    run(folder, 'g++', [
      ...['-std=c++17', '-O1', '-w', '-shared', '-fPIC', '-o', binding],
      ...['tfjs_backend.cc', 'tfjs_binding.cc'].map((name) => join(tfjs, 'binding', name)),
      ...[`-I${createRequire(import.meta.url)('node-api-headers').include_dir}`, `-I${conda}/include`],
      ...[`-L${conda}/lib`, `-Wl,-rpath,${conda}/lib`, '-ltensorflow', '-ltensorflow_framework'],
    ]);
  }
  // A path with no CUDA in it keeps Finch's own back end from opening on a machine that has a card.
  return { FINCH_CUDA_PATH: folder, NODE_PATH: modules, LD_PRELOAD: join(conda, 'lib/libstdc++.so.6') };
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
  const prepare = new Map(Object.entries({ cuda, tensorflow, webgpu })).get(device);
  if (!prepare) throw new Error(`Unknown back end "${device}". Use cuda, tensorflow or webgpu.`);
  return { ...prepare(), FINCH_SOFTWARE_GPU: '1' };
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  for (const [name, value] of Object.entries(gpuEnv(process.argv[2]))) console.log(`${name}=${value}`);
