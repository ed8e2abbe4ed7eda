// For Node, scripts/bundle.mjs puts src/node/packages/core.ts in this file's place. For a browser,
// scripts/bundle-browser.mjs puts src/browser/packages.ts there.
export { default as seedrandom } from 'seedrandom';
export { parse as parseYaml } from 'yaml';
