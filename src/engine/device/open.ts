import { Service } from '../../core/service.js';
import type { Backend } from './backend.js';
import { DeviceMemory } from './memory.js';

/** Where learning runs. */
export type Device = 'cpu' | 'cuda' | 'webgpu';
export type Gpu = Exclude<Device, 'cpu'>;

/** How a platform reaches its GPUs. */
export interface GpuProvider {
  open(device: Gpu): Promise<Backend>;
}

export const gpus = new Service<GpuProvider>('A GPU');

/** This thread's backend for a GPU. Rejects, saying what to install, if there is none. */
export async function openBackend(device: Gpu): Promise<Backend> {
  return gpus.get().open(device);
}

/** A new `DeviceMemory` on a GPU, or undefined for the CPU. */
export async function openMemory(device: Device): Promise<DeviceMemory | undefined> {
  return device === 'cpu' ? undefined : new DeviceMemory(await openBackend(device));
}
