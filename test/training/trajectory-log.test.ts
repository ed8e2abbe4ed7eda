import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Transcripts } from '#src/llm/gyms/transcripts.js';
import { TrajectoryLog } from '#src/node/run/trajectory-log.js';
import { scratch } from '../support/helpers.js';

it("keeps a resumed run's finished generations whole, whatever characters their texts hold", async () => {
  const path = join(scratch(), 'log.jsonl');
  const lines = [1, 2, 3].map((generation) => `${JSON.stringify({ generation, text: 'é\u2028😀\u2029\r\n' })}\n`);
  writeFileSync(path, lines.join(''));
  await new TrajectoryLog(path, new Transcripts()).start({ history: [{}, {}] });
  expect(readFileSync(path, 'utf8')).toBe(lines[0] + lines[1]);
});
