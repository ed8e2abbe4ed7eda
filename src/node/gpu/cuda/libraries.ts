// Finds the driver, NVRTC and cuBLAS.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { messageOf } from '../../../core/text.js';
import { type CudaAddon, cString, Library, OUT } from './addon.js';

/** The releases of CUDA that Finch uses, newest first. A driver runs those up to its own. */
const RELEASES = [13, 12];
const INSTALL = 'python3 -m pip install nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12';
const PIP_FOLDERS = ['cu13', 'cuda_nvrtc', 'cublas'].map((name) => join('nvidia', name, 'lib'));
/** Each library by its name, with the start of the name of one that it loads in turn. */
const COMPANIONS = { nvrtc: 'libnvrtc-builtins.so.', cublas: 'libcublasLt.so.' };

const chosenFolders = (): string[] => process.env.FINCH_CUDA_PATH?.split(delimiter).filter(Boolean) ?? [];

function sitePackages(): string[] {
  const python = process.env.FINCH_PYTHON || 'python3';
  const { stdout } = spawnSync(python, ['-c', 'import sys; print(*sys.path[1:], sep="\\n")'], {
    encoding: 'utf8',
    timeout: 20_000,
  });
  return stdout?.split('\n').filter(Boolean) ?? [];
}

/** The folders to look in, in order. An empty one stands for the system's own search. */
function* foldersToSearch(): Generator<string> {
  const chosen = chosenFolders();
  if (chosen.length > 0) return yield* chosen;
  yield '';
  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = process.env;
  const versioned = existsSync('/usr/local') ? readdirSync('/usr/local').filter((name) => name.startsWith('cuda')) : [];
  for (const root of [
    CUDA_HOME,
    CUDA_PATH,
    CONDA_PREFIX,
    ...versioned.map((name) => join('/usr/local', name)),
    '/opt/cuda',
  ])
    if (root) yield* ['lib64', 'lib'].map((name) => join(root, name));
  for (const site of sitePackages()) yield* PIP_FOLDERS.map((folder) => join(site, folder));
}

/** Opens NVRTC or cuBLAS, of a release no later than `newest`. */
export function openLibrary(addon: CudaAddon, name: keyof typeof COMPANIONS, newest: number): Library {
  const releases = RELEASES.filter((release) => release <= newest);
  let failure = '';
  for (const folder of foldersToSearch()) {
    for (const release of releases) {
      const path = join(folder, `lib${name}.so.${release}`);
      if (folder && !existsSync(path)) continue;
      try {
        // The loader would not look for the companion in this folder, but takes one that is already open.
        for (const file of folder ? readdirSync(folder) : [])
          if (file.startsWith(COMPANIONS[name] + release)) addon.open(cString(join(folder, file)));
        return new Library(addon, path);
      } catch (error) {
        if (folder) failure = ` (${messageOf(error)})`;
      }
    }
  }
  const where =
    chosenFolders().length > 0
      ? `FINCH_CUDA_PATH, ${process.env.FINCH_CUDA_PATH}`
      : 'the toolkit, conda and pip folders';
  const advice = chosenFolders().length > 0 ? 'Unset that variable, and run' : 'Run';
  throw new Error(`lib${name}.so of CUDA ${releases.join(' or ')} is not in ${where}${failure}. ${advice}: ${INSTALL}`);
}

function describeStatus(status: number, driver: Library): string {
  const text = new BigUint64Array(1);
  driver.statusOf('cuGetErrorString', status, text);
  return `${driver.addon.text(Number(text[0])) || 'unknown error'} (${status})`;
}

/** Opens the driver, and returns it with the newest release of CUDA that it runs. */
export function openDriver(addon: CudaAddon): { driver: Library; release: number } {
  const path = chosenFolders()
    .map((folder) => join(folder, 'libcuda.so.1'))
    .find(existsSync);
  let driver: Library;
  try {
    driver = new Library(addon, path ?? 'libcuda.so.1', describeStatus);
  } catch (cause) {
    const advice = 'Install it (on Ubuntu: sudo ubuntu-drivers install), or in a container pass --gpus all';
    throw new Error(`NVIDIA's driver, libcuda.so.1, was not found. ${advice}`, { cause });
  }
  const [version] = driver.query('cuDriverGetVersion', OUT);
  const release = Math.floor(version / 1000);
  if (release >= Math.min(...RELEASES)) return { driver, release };
  throw new Error(
    `the driver is for CUDA ${release}, and Finch needs one for CUDA 12 or later. Install driver 525 or newer`,
  );
}
