import { compile } from '../compile.js';
import { alignedFloats } from '../kernels.js';
import type { Program } from '../program.js';
import type { ComputeDevice } from './device.js';

export const cpu: ComputeDevice<Program> = {
  kind: 'cpu',
  backlog: 0,
  compile: (build) => compile(build),
  bind: (program, _, arrays) => program.bind(arrays),
  allocate: alignedFloats,
  copyRows(tables, rows, first) {
    for (const { to, from, width } of tables) {
      for (let start = 0, end = 1; start < rows.length; start = end++) {
        while (rows[end] === rows[end - 1] + 1) end++;
        const [at, source, length] = [(first + start) * width, rows[start] * width, (end - start) * width];
        if (to === from) to.copyWithin(at, source, source + length);
        else to.set(from.subarray(source, source + length), at);
      }
    }
  },
  onSync: (callback) => callback(),
  sync: () => undefined,
  holds: () => true,
  release() {},
  clear() {},
  close() {},
};
