import { matching } from '../core/options.js';

/** An id has no dots, so it cannot name a path outside the local Minari store. */
export const minariIdSchema = matching<string>(
  'a Minari id with its version, such as "D4RL/door/human-v2"',
  (value) => typeof value === 'string' && /^([\w-]+\/)*[\w-]+-v\d+$/.test(value),
);
