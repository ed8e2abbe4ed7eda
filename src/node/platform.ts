import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { totalmem } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { platform, sha256 } from '../core/platform.js';
import { inspector } from '../core/text.js';
import { usableCores } from './cores.js';

const waiting = new Set<(cause: 'idle' | 'exit') => void>();
const LISTENERS = Object.entries({ beforeExit: 'idle', exit: 'exit' } as const).map(
  ([event, cause]) => [event, () => waiting.forEach((callback) => void callback(cause))] as const,
);

platform.provide({
  beforeEnd(callback) {
    // The listeners are shared, since Node warns of a leak at eleven.
    if (waiting.size === 0) for (const [event, listener] of LISTENERS) process.on(event, listener);
    waiting.add(callback);
    return () => {
      waiting.delete(callback);
      if (waiting.size === 0) for (const [event, listener] of LISTENERS) process.off(event, listener);
    };
  },
  nextTurn: () => setImmediate(),
  cores: usableCores,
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
