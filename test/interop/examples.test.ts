import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_FOLDERS, RELEASED, runExample } from '../release/examples.js';
import { ROOT, scratch, userProject } from '../support/helpers.js';

describe.each(EXAMPLE_FOLDERS)('the %s example', (_, folder) => {
  it.each([
    ['own-loop.ts', /solved/, /^$/],
    ['own-algorithm/train.ts', /averages (4[5-9]\d|500)/, /4 × A2C on CartPole-v1, on \d+ worker thread/],
    ['own-environment/train.ts', /catches (9[5-9]|100)%/, /on \d+ worker thread/],
  ])('%s learns', async (name, result, log) => {
    const { stdout, stderr } = await runExample(folder, name);
    expect(stderr).toMatch(log);
    expect(stdout).toMatch(result);
  });
});

// Other tests run the current versions of these, at full length.
describe('the released example', () => {
  const tinyModel = join(ROOT, 'test/fixtures/formats/tiny-model');

  it('cartpole.ts learns', async () => {
    const { stdout, stderr } = await runExample(RELEASED, 'cartpole.ts');
    expect(Number(stdout.match(/averages ([\d.]+)/)?.[1]), stderr).toBeGreaterThanOrEqual(475);
  });

  it('llm/gsm8k.ts runs on a tiny model', async () => {
    const rows = Array.from({ length: 24 }, (_, i) => JSON.stringify({ question: `${i}+1?`, answer: `#### ${i + 1}` }));
    const cwd = userProject({ 'sums.jsonl': rows.join('\n') });
    const { stdout, stderr } = await runExample(RELEASED, 'llm/gsm8k.ts', ['sums.jsonl', tinyModel, '1'], { cwd });
    expect(stdout, stderr).toMatch(/accuracy on 16 held-out problems: [01]\.\d+/);
  });

  it('llm/guess-number.ts runs on a tiny model', async () => {
    const settings = [`model.name=${tinyModel}`, 'training.max_steps=2'];
    const { stdout, stderr } = await runExample(RELEASED, 'llm/guess-number.ts', settings);
    expect(stdout, stderr).toMatch(/success on 90 unseen games: [\d.]+ before, [\d.]+ after/);
  });

  it.each(['tools', 'frozen-lake', 'solver-judge'])('llm/agents.ts %s runs on a tiny model', async (name) => {
    const cwd = scratch();
    const { stdout, stderr } = await runExample(RELEASED, 'llm/agents.ts', [name, `model.name=${tinyModel}`], { cwd });
    expect(stdout, stderr).toMatch(/mean validation reward -?\d/);
    const lines = readFileSync(join(cwd, `runs/${name}.jsonl`), 'utf8')
      .trim()
      .split('\n');
    expect(lines.map((line) => JSON.parse(line).error)).toEqual(Array(2 * (2 * 2 * 8 + 8)).fill(undefined));
  });
});
