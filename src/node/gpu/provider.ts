import type { Backend } from '../../engine/device/backend.js';
import { type Gpu, gpus } from '../../engine/device/open.js';
import { openCuda } from './cuda.js';
import { openWebGpu } from './webgpu.js';

const ADVICE: Record<Gpu, string> = {
  cuda: "Install NVIDIA's driver, CUDA 11.2 or a later 11, and cuDNN 8 (TF_CPP_MIN_LOG_LEVEL=0 shows what is missing), or use device 'webgpu'",
  webgpu: "Install the card's driver, with Vulkan on Linux",
};

const opened = new Map<Gpu, Promise<Backend>>();

async function open(device: Gpu): Promise<Backend> {
  const opening = opened.get(device) ?? (device === 'cuda' ? openCuda() : openWebGpu());
  opened.set(device, opening);
  const backend = await opening;
  if (backend.isHardware || process.env.FINCH_SOFTWARE_GPU === '1') return backend;
  throw new Error(`device '${device}' found no GPU, only ${backend.description}. ${ADVICE[device]}`);
}

gpus.provide({ open });
