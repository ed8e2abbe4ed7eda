// Writes the API reference, from the built declarations and their TSDoc, to .cache/api. Prints its front page.
// Usage: node scripts/api-reference.mjs, after a build.
import { execFileSync, execSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

// TypeDoc needs the compiler's JavaScript API, which TypeScript 7 lacks, so it gets an older compiler of its own.
const TOOLS = { typedoc: '0.28.20', typescript: '5.9.3' };

const root = fileURLToPath(new URL('..', import.meta.url));
const folder = join(root, '.cache', `typedoc-${TOOLS.typedoc}-${TOOLS.typescript}`);
const out = join(root, '.cache', 'api');
const entry = join(root, 'dist', 'index.d.ts');

/**
 * @param {string} name
 * @param {object} content
 */
const writeJson = (name, content) => writeFileSync(join(folder, name), JSON.stringify(content));

const stamp = join(folder, 'complete');
if (!existsSync(stamp)) {
  mkdirSync(folder, { recursive: true });
  writeJson('package.json', { private: true, dependencies: TOOLS });
  execSync('npm install --prefix . --ignore-scripts --no-audit --no-fund', { cwd: folder, stdio: ['ignore', 2, 2] });
  writeFileSync(stamp, '');
}

writeJson('tsconfig.json', {
  compilerOptions: { target: 'ES2023', module: 'NodeNext', strict: true, skipLibCheck: true, types: ['node'] },
  files: [entry],
});
writeJson('typedoc.json', {
  name: 'Finch',
  entryPoints: [entry.replaceAll('\\', '/')],
  out,
  readme: 'none',
  disableSources: true,
  excludePrivate: true,
  // TensorFlow.js is re-exported as `tf`, and has a reference of its own.
  excludeExternals: true,
  validation: { notExported: false },
});
execFileSync(process.execPath, ['node_modules/typedoc/bin/typedoc'], { cwd: folder, stdio: ['ignore', 2, 2] });
console.log(join(out, 'index.html'));
