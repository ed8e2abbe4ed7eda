// For Node, scripts/bundle.mjs puts src/node/packages/core.ts in this file's place.
export { default as seedrandom } from 'seedrandom';
export { parse as parseYaml } from 'yaml';
