import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { makeEnv } from 'finch-rl';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { expectSameSpaces, expectSameStarts, expectSameTrajectories, IDS, readRecording } from '../envs/recordings.js';

const recorder = fileURLToPath(new URL('python/record_gymnasium.py', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'finch-gymnasium-'));

beforeAll(() => {
  execFileSync(pythonEnv('test'), [recorder, folder, '--episodes', '5', '--steps', '1000', '--seed', '1']);
});
afterAll(() => rmSync(folder, { recursive: true, force: true }));

describe.each(IDS)('%s, against the installed Gymnasium', (id) => {
  it('gives the same observations, rewards and terminations', () => expectSameTrajectories(readRecording(folder, id)));
  it('has the same spaces', () => expectSameSpaces(readRecording(folder, id)));
  it('starts from the same distribution', () => expectSameStarts(readRecording(folder, id)));

  it('has the same time limit', async () => {
    expect((await makeEnv(id)).maxEpisodeSteps).toBe(readRecording(folder, id).maxEpisodeSteps);
  });
});
