// Compiles the kernels with NVRTC, once for each kind of card.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../../core/text.js';
import { warnOnce } from '../../../core/warn.js';
import { declarations } from '../../../engine/cuda/kernels.js';
import { writeAtomically } from '../../../storage/files.js';
import { PACKAGE } from '../../../storage/package.js';
import { cString, type Library, OUT } from './addon.js';

const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

export function kernelSource(): string {
  const folder = join(PACKAGE, '..', 'native', 'cuda', 'kernels');
  const others = readdirSync(folder).filter((name) => name.endsWith('.cu') && name !== 'common.cu');
  const files = ['common.cu', ...others.sort()].map((name) => readFileSync(join(folder, name), 'utf8'));
  return [declarations(), ...files].join('\n');
}

export const kernelHash = (): string => sha256(kernelSource());

/**
 * Machine code for a compute capability, such as 90. For a card that is newer than NVRTC it is PTX, which the driver
 * finishes.
 */
export function compileKernels(nvrtc: Library, source: string, capability: number): Uint8Array {
  const known = new Int32Array(nvrtc.query('nvrtcGetNumSupportedArchs', OUT)[0]);
  nvrtc.call('nvrtcGetSupportedArchs', known);
  const isKnown = known.includes(capability);
  const architecture = isKnown
    ? `sm_${capability}`
    : `compute_${Math.max(...known.filter((each) => each < capability))}`;
  const options = [`--gpu-architecture=${architecture}`, '--std=c++17'].map(cString);
  const [program] = nvrtc.query('nvrtcCreateProgram', OUT, cString(source), cString('finch.cu'), 0, 0, 0);
  const read = (what: string): Uint8Array => {
    const bytes = new Uint8Array(nvrtc.query(`nvrtcGet${what}Size`, program, OUT)[0]);
    nvrtc.call(`nvrtcGet${what}`, program, bytes);
    return bytes;
  };
  try {
    const pointers = BigUint64Array.from(options, (option) => BigInt(nvrtc.addon.addressOf(option)));
    // The options are passed again only so that they are not collected during the call.
    if (nvrtc.statusOf('nvrtcCompileProgram', program, options.length, pointers, ...options) !== 0)
      throw new Error(
        `NVRTC could not compile the kernels for ${architecture}: ${nvrtc.addon.text(read('ProgramLog'))}`,
      );
    return read(isKnown ? 'CUBIN' : 'PTX');
  } finally {
    nvrtc.call('nvrtcDestroyProgram', BigUint64Array.of(BigInt(program)));
  }
}

/** `compileKernels`, through a cache on disk. A cached file starts with the hash of the rest, so a damaged one is seen. */
export async function cachedKernels(nvrtc: Library, source: string, capability: number): Promise<Uint8Array> {
  const key = sha256(JSON.stringify([source, capability, nvrtc.path, nvrtc.query('nvrtcVersion', OUT, OUT)]));
  const path = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'finch', 'cuda', key.slice(0, 32));
  const stored = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  const cached = new Uint8Array(stored.subarray(key.length));
  if (stored.toString('latin1', 0, key.length) === sha256(cached)) return cached;
  const image = compileKernels(nvrtc, source, capability);
  await writeAtomically(path, [sha256(image), image]).catch((error: unknown) =>
    warnOnce(`the CUDA kernels are compiled anew by each thread, since they can't be cached: ${messageOf(error)}`),
  );
  return image;
}
