import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { pythonEnv } from '../../scripts/python-env.mjs';

export const PYTHON = pythonEnv('test');
export const FOLDER = fileURLToPath(new URL('python', import.meta.url));
export const FAULTY = 'gymnasium:bridge_envs:Faulty-v0';

process.env.FINCH_PYTHON = PYTHON;
process.env.PYTHONPATH = FOLDER;

/** A zombie has ended, and only waits for its parent to take note. */
export function isRunning(pid) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).includes('Z');
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}
