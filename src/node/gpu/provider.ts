import { isMainThread } from 'node:worker_threads';
import { messageOf } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import type { Gpu } from '../../engine/device/device.js';
import { type GpuName, gpus } from '../../engine/device/open.js';
import { gpuOf } from '../../engine/device/tfjs.js';
import { openTensorFlow } from './tensorflow.js';
import { openWebGpu } from './webgpu.js';

const ADVICE: Record<GpuName, string> = {
  cuda: "Install NVIDIA's driver, and unset FINCH_CUDA_PATH",
  webgpu: "Install the card's driver, with Vulkan on Linux",
};

const isUsable = ({ isHardware }: Gpu): boolean => isHardware || process.env.FINCH_SOFTWARE_GPU === '1';

/** Finch's own CUDA back end or, where only that is usable, TensorFlow's. */
async function openCudaOrTensorFlow(): Promise<Gpu> {
  try {
    return await (await import('./cuda/open.js')).openCuda();
  } catch (cause) {
    const older = await openTensorFlow().then(gpuOf, () => undefined);
    if (!older || !isUsable(older)) throw new Error(`device 'cuda' is not available: ${messageOf(cause)}`, { cause });
    const reason = `Finch's own CUDA back end is not available: ${messageOf(cause)}`;
    if (isMainThread)
      warnOnce(`device 'cuda' uses @tensorflow/tfjs-node-gpu, which runs one operation at a time. ${reason}`);
    return { ...older, description: `@tensorflow/tfjs-node-gpu, with ${older.description}. ${reason}` };
  }
}

const opened = new Map<GpuName, Promise<Gpu>>();

gpus.provide(async (name) => {
  const opening = opened.get(name) ?? (name === 'cuda' ? openCudaOrTensorFlow() : openWebGpu().then(gpuOf));
  opened.set(name, opening);
  const gpu = await opening;
  if (isUsable(gpu)) return gpu;
  throw new Error(`device '${name}' found no GPU, only ${gpu.description}. ${ADVICE[name]}`);
});
