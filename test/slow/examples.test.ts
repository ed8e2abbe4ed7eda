import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { EXAMPLE_FOLDERS, RELEASED, runExample } from '../release/examples.js';
import { runNode, userProject } from '../support/helpers.js';

function expectReturn(name, { stdout, stderr }, threshold) {
  console.log(name, stdout);
  expect(Number(stdout.match(/mean return (\S+)/)?.[1]), stderr).toBeGreaterThanOrEqual(threshold);
}

describe.each(EXAMPLE_FOLDERS)('the %s example', (_, folder) => {
  it.each([
    ['ppo', -200],
    ['dqn', -120],
    ['rainbow', 475],
    ['ddpg', -200],
    ['td3', -200],
    ['sac', -200],
    ['cqn', 190],
    ['td3bc', -250],
    ['maddpg', -30],
    ['ippo', -50],
    ['pixels', 0.9],
    ['recurrent-ppo', 0.95],
  ])('%s reaches %d', async (name, threshold) => {
    expectReturn(name, await runExample(folder, `algorithms/${name}.ts`), threshold);
  });
});

// Other tests run the current versions of these.
describe('the released example', () => {
  it.each([
    ['lunar-lander', 200],
    ['corridor', 0.9],
  ])('%s reaches %d through the bridge', async (name, threshold) => {
    const python = await runNode(['scripts/python-env.mjs', 'test']);
    expect(python.status, python.stderr).toBe(0);
    const options = { cwd: join(RELEASED, 'python'), env: { FINCH_PYTHON: python.stdout.trim() } };
    expectReturn(name, await runExample(RELEASED, `python/${name}.ts`, [], options), threshold);
  });

  it('web/serve.ts serves the policy that it trains', async () => {
    let served: Promise<string> | undefined;
    const onOutput = (child, stdout) => {
      const address = stdout.match(/(http:\S+)\s/)?.[1];
      if (address)
        served ??= fetch(`${address}policy.js`)
          .then((response) => response.text())
          .finally(() => child.kill());
    };
    const { stderr } = await runExample(RELEASED, 'web/serve.ts', [], { onOutput });
    expect(await served, stderr).toMatch(/^export .*\bact\b/m);
  });

  it('llm/arithmetic.ts gains 20 points on unseen questions', async () => {
    const { stdout, stderr } = await runExample(RELEASED, 'llm/arithmetic.ts');
    const [, before, after] = stdout.match(/unseen questions: (\S+) before, (\S+) after/) ?? [];
    expect(Number(after) - Number(before), stderr).toBeGreaterThanOrEqual(0.2);
  });

  it('llm/preferences.ts ranks 75% of unseen pairs rightly', async () => {
    const pair = (i) => ({
      instruction: 'Add one.',
      input: `${i}`,
      chosen: `Gladly: ${i + 1}.`,
      rejected: `Ugh. ${i + 1}.`,
    });
    const cwd = userProject({ 'pairs.json': JSON.stringify(Array.from({ length: 300 }, (_, i) => pair(i))) });
    const { stdout, stderr } = await runExample(RELEASED, 'llm/preferences.ts', ['pairs.json'], { cwd });
    expect(Number(stdout.match(/unseen pairs: (\S+)/)?.[1]), stderr).toBeGreaterThanOrEqual(0.75);
  });
});
