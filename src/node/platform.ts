import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import { platform, sha256 } from '../core/platform.js';

platform.provide({
  nextTurn: () => setImmediate(),
  cores: availableParallelism,
  allowManyListeners: (signal) => setMaxListeners(0, signal),
});
sha256.provide(() => createHash('sha256'));
