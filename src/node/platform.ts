import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { availableParallelism, totalmem } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { platform, sha256 } from '../core/platform.js';
import { inspector } from '../core/text.js';

platform.provide({
  nextTurn: () => setImmediate(),
  cores: availableParallelism,
  allowManyListeners: (signal) => setMaxListeners(0, signal),
  memoryLimit: () => Math.min(totalmem(), process.constrainedMemory() || Infinity),
  pathOf: (fileUrl) => fileURLToPath(fileUrl),
  // `set` reads shared memory a word at a time. `Buffer.fill` uses memcpy, which is twice as fast.
  copyBytes: (target, source) => void Buffer.from(target.buffer, target.byteOffset, target.length).fill(source),
  sameBytes: (a, b) => Buffer.compare(a, b) === 0,
});
inspector.provide((value) =>
  inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 60, breakLength: Infinity, compact: true }),
);
sha256.provide(() => createHash('sha256'));
