import { Service } from '../../core/service.js';
import { cpu } from './cpu.js';
import type { ComputeDevice, Gpu } from './device.js';

/** Where learning runs. */
export type Device = 'cpu' | 'cuda' | 'webgpu';
export type GpuName = Exclude<Device, 'cpu'>;

/** How a platform reaches its GPUs. */
export const gpus = new Service<(name: GpuName) => Promise<Gpu>>('A GPU');

/** This thread's GPU of that name. Rejects, saying what to install, if there is none. */
export async function openGpu(name: GpuName): Promise<Gpu> {
  return gpus.get()(name);
}

export async function openDevice(name: Device): Promise<ComputeDevice> {
  return name === 'cpu' ? cpu : (await openGpu(name)).createDevice();
}
