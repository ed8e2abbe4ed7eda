/**
 * Restores class names. esbuild calls a class that refers to itself `_Name`, which messages and stack traces would
 * show. Its `keepNames` option would fix that too, but wraps every function in a call.
 * @param {string} code
 */
export function withClassNames(code) {
  const names = new Set([...code.matchAll(/^var (\w+) = class _\1\b/gm)].map(([, name]) => name));
  return code.replace(/(?<![\w$])_(\w+)/g, (found, name) => (names.has(name) ? name : found));
}
