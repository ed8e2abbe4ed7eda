import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { ROOT, runNode, scratch } from '../support/helpers.js';

const data = (name) => join(ROOT, '../shared/data', name);

/** Runs Node, and measures its time and its peak memory. */
async function measure(...args) {
  const peak = 'data:text/javascript,process.on("exit",()=>console.log("peak",process.resourceUsage().maxRSS*1024))';
  const started = performance.now();
  const { stdout, stderr, status } = await runNode(['--import', peak, ...args]);
  const minutes = (performance.now() - started) / 60_000;
  console.log(stderr, stdout, `${minutes.toFixed(1)} minutes`);
  expect(status).toBe(0);
  return { stdout, minutes, gigabytes: Number(stdout.match(/peak (\d+)/)[1]) / 1e9 };
}

const example = (name, ...args) => measure('--import', 'tsx', join(ROOT, `examples/llm/${name}.ts`), ...args);

it('the arithmetic example gains 20 points on unseen questions, within 30 minutes and 2 GB', async () => {
  const { stdout, minutes, gigabytes } = await example('arithmetic');
  const [count, before, after] = stdout
    .match(/on (\d+) unseen questions: (\S+) before, (\S+) after/)
    .slice(1)
    .map(Number);
  expect(count).toBeGreaterThanOrEqual(200);
  expect(after - before).toBeGreaterThanOrEqual(0.2);
  expect(minutes).toBeLessThan(30);
  expect(gigabytes).toBeLessThan(2);
});

it('the tool agent gains 15 points by GRPO within 30 minutes, and scores the same when served', async () => {
  const { stdout, minutes } = await example('tool-agent/train');
  const [sft, grpo] = [...stdout.matchAll(/after \w+: (\S+)/g)].map(([, score]) => Number(score));
  expect(grpo - sft).toBeGreaterThanOrEqual(0.15);
  expect(minutes).toBeLessThan(30);
  const server = spawn(process.execPath, ['dist/cli/main.js', 'serve', 'runs/tool-agent/elite', '--port', '0'], {
    cwd: ROOT,
  });
  onTestFinished(() => void server.kill());
  const [baseURL] = /http:\S+/.exec(String(await once(server.stderr, 'data')));
  expect((await example('tool-agent/score', baseURL)).stdout).toContain(`served: ${grpo.toFixed(3)}`);
});

it('the preferences example ranks 75% of unseen pairs rightly', async () => {
  const { stdout } = await example('preferences', data('instruction-data-with-preference.json'));
  expect(Number(stdout.match(/unseen pairs: (\S+)/)[1])).toBeGreaterThanOrEqual(0.75);
});

it('the GSM8K example runs on the real file, within 2 GB', async () => {
  const { stdout, gigabytes } = await example('gsm8k', data('gsm8k-test.jsonl'));
  expect(stdout).toMatch(/accuracy on 16 held-out problems: [01]\.\d+/);
  expect(gigabytes).toBeLessThan(2);
});

it('8 language-model members take under 1.25 times the memory of 2, on 2 workers', async () => {
  const peakFor = async (size) => {
    const script = `import * as f from 'finch-rl';
      const model = await f.loadModel('HuggingFaceTB/SmolLM2-135M-Instruct');
      await f.finetuneLlmReasoning({
        pop: f.createPopulation(f.GRPO, { model, size: ${size}, seed: 1, hp: { maxNewTokens: 16 } }),
        env: new f.ReasoningGym({ ...f.makeTask('arithmetic'), batchSize: 4, rewardFn: (text) => text.length }),
        maxSteps: 3, evoSteps: 1, evalRows: 8, workers: 2, mutation: new f.Mutations(), checkpointPath: ${JSON.stringify(scratch())},
      });`;
    return (await measure('--input-type=module', '-e', script)).gigabytes;
  };
  const [two, eight] = [await peakFor(2), await peakFor(8)];
  expect(eight).toBeLessThan(Math.min(2, 1.25 * two));
});

it('a step on one sequence of 2,100 tokens takes the 360M model under 2 GB', async () => {
  const script = `import * as f from 'finch-rl';
    const model = await f.loadModel('HuggingFaceTB/SmolLM2-360M-Instruct');
    const [agent] = f.createPopulation(f.SFT, { model, size: 1, seed: 1, lora: { rank: 16, targetModules: 'all-linear' } });
    const tokens = Array.from({ length: 2100 }, (_, i) => 100 + ((37 * i) % 20000));
    await agent.learn([{ prompt: tokens.slice(0, 50), completion: tokens.slice(50) }]);`;
  expect((await measure('--input-type=module', '-e', script)).gigabytes).toBeLessThan(2);
});

it('the number-guessing example wins more unseen games after training, within 30 minutes', async () => {
  const { stdout, minutes } = await example('guess-number');
  const [before, after] = stdout
    .match(/unseen games: (\S+) before, (\S+) after/)
    .slice(1)
    .map(Number);
  expect(after - before).toBeGreaterThanOrEqual(0.2);
  expect(minutes).toBeLessThan(30);
});

it.each(['tools', 'frozen-lake', 'solver-judge'])('the %s example runs with no failed rollout', async (name) => {
  await example('agents', name);
  const rollouts = readFileSync(join(ROOT, `runs/${name}.jsonl`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(rollouts.filter(({ error }) => error === undefined)).toHaveLength(2 * (2 * 2 * 8 + 8));
});
