// Takes the place of src/core/packages.ts in a browser, where only `AgentTrainer` would parse YAML.
import type * as portable from '../core/packages.js';
import { needsNode } from './needs-node.js';

export { default as seedrandom } from 'seedrandom';

export const parseYaml: typeof portable.parseYaml = needsNode('Parsing YAML');
