// Packs all that `npm run gpu:check` needs, this Node included, for a Linux host with a card and no network.
// Usage: node scripts/gpu-kit.mjs [FILE]. On the host: tar xf FILE && finch-gpu-kit/check
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const out = resolve(process.argv[2] ?? join(root, '.cache', 'finch-gpu-kit.tar.xz'));
const LIMIT = 48 * 2 ** 20;
const NAME = 'finch-gpu-kit';
const OWN = [
  'package.json',
  'dist',
  'native/build',
  'native/cuda',
  'benchmarks',
  'test/gpu',
  'test/modules',
  'test/support',
];
/** Source maps, types, documentation, and TensorFlow.js's builds for browsers. */
const UNUSED = /\.(map|md|tsbuildinfo|d\.[cm]?ts)$|\/tf-[\w-]+\.(min|es2017|fesm)[\w.]*$|\/miniprogram$|\/__pycache__$/;
const LAUNCHER = `#!/bin/sh
kit=$(cd "$(dirname "$0")" && pwd)
cd "$kit" && exec ./node --import tsx test/gpu/check.ts "$@"
`;

/** The run-time dependencies, without the optional peers. */
function dependencies() {
  /** @type {{ packages: Record<string, { dev?: boolean, devOptional?: boolean }> }} */
  const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  // The empty location is the project itself, and a package for another platform is not installed.
  return Object.entries(packages)
    .filter(([location, { dev, devOptional }]) => location && !dev && !devOptional && existsSync(join(root, location)))
    .map(([location]) => location);
}

const scratch = mkdtempSync(join(tmpdir(), 'finch-kit-'));
try {
  const kit = join(scratch, NAME);
  for (const path of [...OWN, ...dependencies()])
    cpSync(join(root, path), join(kit, path), {
      recursive: true,
      dereference: true,
      filter: (from) => !UNUSED.test(relative(root, from)),
    });
  cpSync(process.execPath, join(kit, 'node'), { dereference: true });
  writeFileSync(join(kit, 'check'), LAUNCHER, { mode: 0o755 });
  mkdirSync(dirname(out), { recursive: true });
  execFileSync('tar', ['-cJf', out, '-C', scratch, NAME], {
    env: { ...process.env, XZ_OPT: '-T0 -6' },
    stdio: 'inherit',
  });
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
const { size } = statSync(out);
console.log(`${out}: ${(size / 2 ** 20).toFixed(1)} MiB. On the host, run: tar xf FILE && ${NAME}/check`);
if (size > LIMIT) throw new Error(`The kit is above its limit of ${LIMIT / 2 ** 20} MiB.`);
