// Prepares the Python that tests and benchmarks compare Finch with.
// Usage: node scripts/python-env.mjs [test|evolution|bench]. Prints the interpreter's path.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const venv = join(root, '.cache', 'venv');
const windows = process.platform === 'win32';
const python = windows ? join(venv, 'Scripts', 'python.exe') : join(venv, 'bin', 'python');

/** The requirements files that each set reads. The first includes the others. */
const SETS = {
  test: ['test.txt'],
  evolution: ['evolution.txt', 'test.txt'],
  bench: ['bench.txt', 'evolution.txt', 'test.txt'],
};

/**
 * The interpreter of a virtual environment that holds a set of packages. Installs them unless they are current.
 * The environment is made with `python3`, or with the interpreter that the PYTHON variable names.
 * @param {keyof typeof SETS} [set]
 * @returns {string}
 */
export function pythonEnv(set = 'test') {
  if (!Object.hasOwn(SETS, set))
    throw new Error(`Unknown package set "${set}". Use ${Object.keys(SETS).join(' or ')}.`);
  const files = SETS[set].map((name) => join(root, 'requirements', name));
  const hash = createHash('sha256')
    .update(files.map((file) => readFileSync(file, 'utf8')).join('\0'))
    .digest('hex');
  const stamp = join(venv, `${set}.sha256`);
  const isCurrent = () => existsSync(python) && existsSync(stamp) && readFileSync(stamp, 'utf8') === hash;
  if (isCurrent()) return python;

  withLock(() => {
    if (isCurrent()) return;
    if (spawnSync(python, ['-m', 'pip', '--version']).status !== 0) createVenv();
    console.error(`Installing the Python packages of requirements/${SETS[set][0]} into .cache/venv`);
    const install = ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', '-r', files[0]];
    if (!succeeds(python, install)) throw new Error(`pip could not install requirements/${SETS[set][0]}: see above.`);
    writeFileSync(stamp, hash);
  });
  return python;
}

function createVenv() {
  const base = process.env.PYTHON || (windows ? 'python' : 'python3');
  const advice = 'Install Python 3.11 or newer, or set PYTHON to its path.';
  const { error, status } = spawnSync(base, ['-c', 'import sys; sys.exit(sys.version_info < (3, 11))']);
  if (error) throw new Error(`Could not run ${base}. ${advice}`, { cause: error });
  if (status !== 0) throw new Error(`${base} is too old. ${advice}`);
  if (!succeeds(base, ['-m', 'venv', '--clear', venv])) {
    throw new Error(`${base} could not make a virtual environment. On Debian and Ubuntu, install python3-venv.`);
  }
}

/**
 * Runs a command with its output on standard error, which keeps standard output for the interpreter's path.
 * @param {string} command
 * @param {string[]} args
 */
function succeeds(command, args) {
  return spawnSync(command, args, { stdio: ['ignore', 2, 2] }).status === 0;
}

/**
 * Runs `work` under a lock file. Test files run in parallel, and two pips writing to one environment corrupt it.
 * @param {() => void} work
 */
function withLock(work) {
  const lock = `${venv}.lock`;
  mkdirSync(join(root, '.cache'), { recursive: true });
  for (;;) {
    try {
      writeFileSync(lock, String(process.pid), { flag: 'wx' });
      break;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
    if (isAbandoned(lock)) rmSync(lock, { force: true });
    else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
  }
  try {
    work();
  } finally {
    rmSync(lock, { force: true });
  }
}

/** @param {string} lock */
function isAbandoned(lock) {
  try {
    // The age limit covers a holder whose process id has since gone to another program.
    if (Date.now() - statSync(lock).mtimeMs > 3_600_000) return true;
    process.kill(Number(readFileSync(lock, 'utf8')), 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}

/** @param {unknown} error */
function codeOf(error) {
  return /** @type {NodeJS.ErrnoException} */ (error).code;
}

if (
  process.argv[1] &&
  existsSync(process.argv[1]) &&
  realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)
) {
  try {
    console.log(pythonEnv(/** @type {keyof typeof SETS} */ (process.argv[2] ?? 'test')));
  } catch (error) {
    console.error(error instanceof Error ? error.message : error);
    process.exitCode = 1;
  }
}
