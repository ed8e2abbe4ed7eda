import { showBytes } from '../../../core/text.js';
import { CudaDevice } from '../../../engine/cuda/device.js';
import { CudaStream } from '../../../engine/cuda/stream.js';
import type { Gpu } from '../../../engine/device/device.js';
import { cudaAddon, OUT } from './addon.js';
import { cachedKernels, kernelSource } from './compiler.js';
import { NativeDriver } from './driver.js';
import { openDriver, openLibrary } from './libraries.js';

const [CAPABILITY_MAJOR, CAPABILITY_MINOR] = [75, 76];
/** Ampere, the first to multiply bfloat16. */
const MIN_CAPABILITY = 80;

interface CudaGpu extends Gpu {
  readonly stream: CudaStream;
  createDevice(): CudaDevice;
}

/** Opens the first visible card for this thread. Rejects with what is missing, and how to get it. */
export async function openCuda(source = kernelSource()): Promise<CudaGpu> {
  const addon = cudaAddon();
  const { driver: cuda, release } = openDriver(addon);
  cuda.call('cuInit', 0);
  const [card] = cuda.query('cuDeviceGet', OUT, 0);
  const text = new Uint8Array(256);
  cuda.call('cuDeviceGetName', text, text.length, card);
  const name = addon.text(text);
  const [major, minor] = [CAPABILITY_MAJOR, CAPABILITY_MINOR].flatMap((key) =>
    cuda.query('cuDeviceGetAttribute', OUT, key, card),
  );
  const capability = 10 * major + minor;
  if (capability < MIN_CAPABILITY)
    throw new Error(
      `the card, ${name}, has compute capability ${major}.${minor}, and Finch needs 8.0 or more: an A100, an RTX 30 or newer. Use device 'webgpu'`,
    );
  const [nvrtc, cublas] = [openLibrary(addon, 'nvrtc', release), openLibrary(addon, 'cublas', release)];
  const image = await cachedKernels(nvrtc, source, capability);

  cuda.call('cuCtxSetCurrent', ...cuda.query('cuDevicePrimaryCtxRetain', OUT, card));
  const driver = new NativeDriver(cuda, cublas, image);
  const { FINCH_CUDA_EXACT, FINCH_CUDA_ISOLATE } = process.env;
  const stream = new CudaStream(driver, { isExact: FINCH_CUDA_EXACT === '1', isIsolated: FINCH_CUDA_ISOLATE === '1' });
  const { blasVersion } = driver;
  const parts = [
    `${name} (sm_${capability}, ${showBytes(driver.memory().total)})`,
    `a driver for CUDA ${release}`,
    `NVRTC ${nvrtc.query('nvrtcVersion', OUT, OUT).join('.')} at ${nvrtc.path}`,
    `cuBLAS ${Math.floor(blasVersion / 1e4)}.${Math.floor(blasVersion / 100) % 100} at ${cublas.path}`,
  ];
  return {
    description: parts.join(', '),
    isHardware: !name.includes('stand-in'),
    stream,
    memoryBytes: driver.memory().total,
    createDevice: () => new CudaDevice(stream),
  };
}
