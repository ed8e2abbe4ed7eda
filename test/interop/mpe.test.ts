import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe } from 'vitest';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { itMatchesRecording, TASKS } from '../envs/mpe-recordings.js';

const recorder = fileURLToPath(new URL('python/record_mpe.py', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'finch-mpe-'));

beforeAll(() => {
  execFileSync(pythonEnv('test'), [recorder, folder, '--episodes', '20', '--seed', '1'], { stdio: 'pipe' });
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

describe.each(TASKS)('%s, against the installed mpe2', (task) => itMatchesRecording(folder, task));
