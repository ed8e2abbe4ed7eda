// Takes the place of src/core/packages.ts in Node's bundle, so that importing Finch takes less time.
import { createRequire } from 'node:module';
import type * as portable from '../../core/packages.js';

const require = createRequire(import.meta.url);

// `import` would start Node's lexer for CommonJS, for this package alone.
export const seedrandom: typeof portable.seedrandom = require('seedrandom');

// Most programs parse no YAML, so the parser is loaded on first use.
export const parseYaml: typeof portable.parseYaml = (...args: unknown[]) => require('yaml').parse(...args);
