// The suites that every build of the C kernels passes, on the CUDA kernels and the stand-in driver.
import { beforeAll, describe } from 'vitest';
import { defaultTarget } from '#src/engine/compile.js';
import { openCuda } from '#src/node/gpu/cuda/open.js';
import { gpuEnv } from '../../scripts/gpu-env.mjs';
import { kernelSuites } from '../engine/suites/index.js';

describe.each([
  ['threads in ascending order', 'ascending', ''],
  ['threads in descending order', 'descending', ''],
  ['every buffer before a guard page', 'ascending', '1'],
])('%s', (_, STAND_IN_ORDER, FINCH_CUDA_ISOLATE) => {
  beforeAll(async () => {
    Object.assign(process.env, gpuEnv('cuda'), { FINCH_CUDA_EXACT: '1', STAND_IN_ORDER, FINCH_CUDA_ISOLATE });
    defaultTarget.provide((await openCuda()).createDevice().target());
  });
  kernelSuites({ rowsKeepBits: false });
});
