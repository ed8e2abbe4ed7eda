import util from 'node:util';
import type { KernelBackend } from '@tensorflow/tfjs-core';
import type { Backend } from '../../engine/device/tfjs.js';
import { tf } from '../../engine/tf.js';
import { loadPeers, require } from './peers.js';

const PACKAGE = '@tensorflow/tfjs-node-gpu';

interface NodeBackend extends KernelBackend {
  isUsingGpuDevice: boolean;
  binding: {
    TF_Version: string;
    TF_ATTR_BOOL: number;
    executeOp(name: string, attributes: object[], inputs: number[], outputs: number): unknown;
  };
}

/** The attribute names of the TensorFlow operations that learners use. */
const ATTRIBUTES =
  'DstT Index N SrcT T TI Taxis Tidx Tindices Tlen Tmultiples Tnumsegments Tout Tpaddings Tparams Tperm Truncate Tshape ' +
  'adj_x adj_y alpha axis batch_dims begin_mask data_format dilations ellipsis_mask end_mask exclusive explicit_paddings ' +
  'index_type keep_dims ksize new_axis_mask num num_split output_type padding reverse shrink_axis_mask sorted strides ' +
  'use_cudnn_on_gpu';

/** Sets the environment variables that libtensorflow reads. Only the main thread can set them for the process. */
export function configureTensorFlow(): void {
  // Without growth, the first process takes all of the card's memory.
  process.env.TF_FORCE_GPU_ALLOW_GROWTH ??= 'true';
  // TensorFloat-32 is turned off, since it keeps only 10 bits of each factor in a product.
  process.env.NVIDIA_TF32_OVERRIDE ??= '0';
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '2';
}

/**
 * Registers every attribute name up front. All threads add names to one set in the binding, with no lock; once it has
 * them all, they only read it.
 */
function registerAttributes({ binding }: NodeBackend): void {
  const attributes = ATTRIBUTES.split(' ').map((name) => ({ name, type: binding.TF_ATTR_BOOL, value: false }));
  try {
    binding.executeOp('Identity', [...attributes, { name: 'T', type: -1, value: false }], [], 1);
  } catch {
    // The call fails at the last attribute's invalid type, having registered the names and run nothing.
  }
}

export async function openTensorFlow(): Promise<Backend> {
  configureTensorFlow();
  // The package calls these two functions. Current Node releases lack the first, and warn about the second.
  const legacy = util as unknown as Record<string, unknown>;
  legacy.isNullOrUndefined ??= (value: unknown) => value === null || value === undefined;
  legacy.isArray = Array.isArray;

  const instance = await loadPeers('cuda', PACKAGE, () => {
    // Loading the package makes its backend the current one and the default. Both are undone here.
    const engine = tf.engine();
    const isNew = !Object.hasOwn(engine.registryFactory, 'tensorflow');
    const current = { backendName: engine.backendName, backendInstance: Reflect.get(engine, 'backendInstance') };
    require(PACKAGE);
    Object.assign(engine, current);
    if (isNew) engine.registryFactory.tensorflow.priority = 0;
    return tf.findBackend('tensorflow') as NodeBackend;
  });
  registerAttributes(instance);
  return {
    kernels: 'tensorflow',
    instance,
    description: `libtensorflow ${instance.binding.TF_Version} on ${instance.isUsingGpuDevice ? 'a CUDA GPU' : 'the CPU'}`,
    isHardware: instance.isUsingGpuDevice,
    check: async () => {},
    trim() {},
  };
}
