import type { Backend } from '../../engine/device/tfjs.js';
import { tf } from '../../engine/tf.js';
import { loadPeers, require } from './peers.js';

type Package = typeof import('@tensorflow/tfjs-backend-webgpu');

const LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxComputeWorkgroupStorageSize',
  'maxComputeWorkgroupsPerDimension',
  'maxComputeWorkgroupSizeX',
  'maxComputeInvocationsPerWorkgroup',
] as const;
const FAILURES = ['validation', 'internal', 'out-of-memory'] as const;

/** Held here because Dawn shuts down when this object is garbage collected. */
let gpu: GPU | undefined;

/** Runs f with a global `navigator.gpu`, which the backend's constructor requires. */
function withNavigator<T>(f: () => T): T {
  const own = Object.getOwnPropertyDescriptor(globalThis, 'navigator');
  Object.defineProperty(globalThis, 'navigator', { value: { gpu }, configurable: true });
  try {
    return f();
  } finally {
    if (own) Object.defineProperty(globalThis, 'navigator', own);
    else Reflect.deleteProperty(globalThis, 'navigator');
  }
}

/**
 * Returns a function that throws any error since its last call. Unasked, WebGPU gives zeros for a failed allocation or
 * shader.
 */
function watchFailures(device: GPUDevice): Backend['check'] {
  let lost: string | undefined;
  void device.lost.then(({ message }) => {
    lost = `the device was lost: ${message}`;
  });
  const watch = (): void => {
    for (const kind of FAILURES) device.pushErrorScope(kind);
  };
  watch();
  return async () => {
    const asked = FAILURES.map(() => device.popErrorScope());
    watch();
    const failure = (await Promise.all(asked)).find((error) => error)?.message ?? lost;
    if (failure) throw new Error(`WebGPU failed: ${failure.trim()}`);
  };
}

export async function openWebGpu(): Promise<Backend> {
  const { dawn, WebGPUBackend } = await loadPeers('webgpu', 'webgpu @tensorflow/tfjs-backend-webgpu', async () => {
    const dawn = await import('webgpu');
    Object.assign(globalThis, dawn.globals);
    return { dawn, WebGPUBackend: (require('@tensorflow/tfjs-backend-webgpu') as Package).WebGPUBackend };
  });
  const wanted = process.env.FINCH_WEBGPU_ADAPTER;
  gpu = dawn.create(wanted ? [`adapter=${wanted}`] : []);
  const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) {
    throw new Error(
      "device 'webgpu' found no GPU. Install the card's driver and, on Linux, the Vulkan loader (Debian's libvulkan1)",
    );
  }
  const requiredLimits = Object.fromEntries(LIMITS.map((name) => [name, adapter.limits[name]]));
  const device = await adapter.requestDevice({ requiredLimits });
  // TF.js would otherwise keep small tensors, such as a network's biases, on the CPU.
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  const { info } = adapter;
  const instance = withNavigator(() => new WebGPUBackend(device, info));
  return {
    kernels: 'webgpu',
    instance,
    description: `${info.device} (${info.description})`,
    isHardware: !Reflect.get(info, 'isFallbackAdapter') && !/swiftshader|llvmpipe|basic.render/i.test(info.device),
    check: watchFailures(device),
    trim(bytes) {
      const pool: Map<string, GPUBuffer[]> = Reflect.get(instance.bufferManager, 'freeBuffers');
      if ([...pool.values()].flat().reduce((total, { size }) => total + size, 0) <= bytes) return;
      // Work that is still being encoded may refer to a pooled buffer.
      instance.endComputePassEncoder();
      if (Reflect.get(instance, 'commandEncoder')) instance.submitQueue();
      for (const buffers of pool.values()) for (const buffer of buffers.splice(0)) buffer.destroy();
    },
  };
}
