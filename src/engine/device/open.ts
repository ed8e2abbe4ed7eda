import { z } from '../../core/options.js';
import type { Backend } from './backend.js';
import { openCuda } from './cuda.js';
import { DeviceMemory } from './memory.js';
import { openWebGpu } from './webgpu.js';

/** Where learning runs. */
export type Device = 'cpu' | 'cuda' | 'webgpu';
export type Gpu = Exclude<Device, 'cpu'>;

export const deviceSchema = z.enum(['cpu', 'cuda', 'webgpu']).default('cpu');

const ADVICE: Record<Gpu, string> = {
  cuda: "Install NVIDIA's driver, CUDA 11.2 or a later 11, and cuDNN 8 (TF_CPP_MIN_LOG_LEVEL=0 shows what is missing), or use device 'webgpu'",
  webgpu: "Install the card's driver, with Vulkan on Linux",
};

const opened = new Map<Gpu, Promise<Backend>>();

/** This thread's backend for a GPU. Rejects, saying what to install, if there is none. */
export async function openBackend(device: Gpu): Promise<Backend> {
  const opening = opened.get(device) ?? (device === 'cuda' ? openCuda() : openWebGpu());
  opened.set(device, opening);
  const backend = await opening;
  if (backend.isHardware || process.env.FINCH_SOFTWARE_GPU === '1') return backend;
  throw new Error(`device '${device}' found no GPU, only ${backend.description}. ${ADVICE[device]}`);
}

/** Room on a device, or nothing for the CPU. */
export async function openMemory(device: Device): Promise<DeviceMemory | undefined> {
  return device === 'cpu' ? undefined : new DeviceMemory(await openBackend(device));
}
