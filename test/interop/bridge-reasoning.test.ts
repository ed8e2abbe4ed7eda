import { execFileSync } from 'node:child_process';
import { createPopulation, finetuneLlmReasoning, GRPO, loadReasoningTask, ReasoningGym } from 'finch-rl';
import { expect, it } from 'vitest';
import { gymnasium } from '#envs/python/index.js';
import { tinyModel } from '../support/llm.js';
import { PYTHON } from './bridge-support.js';

const model = await tinyModel();
const options = { min_terms: 2, max_terms: 2, min_digits: 1, max_digits: 1 };
const task = await loadReasoningTask('chain_sum', { trainSize: 60, testSize: 20, seed: 4, options });
const score = ({ rewardFn }, completion, row) => rewardFn(completion, row.answer, row.question, row);

it("has Python's questions in Python's order, each once", () => {
  const code = `import json, reasoning_gym
print(json.dumps([e["question"] for e in reasoning_gym.create_dataset("chain_sum", seed=4, **${JSON.stringify(options)})]))`;
  const all = JSON.parse(execFileSync(PYTHON, ['-c', code]));
  expect(new Set(all.slice(0, 80)).size).toBeLessThan(80);
  expect([...task.testDataset, ...task.trainDataset].map((row) => row.question)).toEqual(
    [...new Set(all)].slice(0, 80),
  );
});

it("scores with the task's own scorer, also a reworded question", async () => {
  const [row] = task.trainDataset;
  const completions = [` ${row.answer}\n`, `<answer>99</answer> no, <answer>${row.answer}</answer>`, '99', ''];
  expect(await Promise.all(completions.map((text) => score(task, text, row)))).toEqual([1, 1, 0, 0]);
  expect(await score(task, row.answer, { ...row, question: 'Reworded' })).toBe(1);

  const datasets = [{ name: 'countdown' }];
  const mixed = await loadReasoningTask('composite', { trainSize: 1, testSize: 1, options: { datasets } });
  const [puzzle] = mixed.testDataset;
  expect(await score(mixed, `(${puzzle.answer})`, puzzle)).toBe(1);
});

it('trains a model', async () => {
  const short = (row) => ({ ...row, question: row.question.split(': ')[1] });
  const [trainDataset, testDataset] = [task.trainDataset.map(short), task.testDataset.map(short)];
  const env = new ReasoningGym({ ...task, trainDataset, testDataset, batchSize: 4 });
  const pop = createPopulation(GRPO, { model, size: 1, seed: 1, hp: { groupSize: 4, maxNewTokens: 2 } });
  const seen = [];
  const onGeneration = (event) => void seen.push(event.members[0].metrics);
  await finetuneLlmReasoning({ pop, env, maxSteps: 2, workers: 1, verbose: false, onGeneration });
  expect(seen).toMatchObject([{ failed: 0, evalFailed: 0 }]);
});

it('says what is wrong', async () => {
  await expect(loadReasoningTask('chainsum')).rejects.toThrow('Did you mean "chain_sum"?');
  await expect(loadReasoningTask('chain_sum', { options: { terms: 2 } })).rejects.toThrow("argument 'terms'");
  await expect(loadReasoningTask('chain_sum', { options: { size: 2 } })).rejects.toThrow('trainSize');
  await expect(loadReasoningTask('chain_sum', { options })).rejects.toThrow(/gave \d+ distinct questions/);
  await expect(task.rewardFn('1', '1', 'Why?')).rejects.toThrow('is not one of its questions');
});

it('survives a dead child, and a completion that hangs the scorer', async () => {
  const countdown = await loadReasoningTask('countdown', { trainSize: 1, testSize: 1, scoreTimeout: 1 });
  const [row] = countdown.testDataset;
  const neighbour = await gymnasium({ id: 'bridge_envs:Faulty-v0' });
  process.kill((await neighbour.reset()).info.pid, 'SIGKILL');
  const results = await Promise.allSettled([row.answer, '9**9**9', row.answer].map((t) => score(countdown, t, row)));
  expect(results.map(({ value, reason }) => value ?? reason.message)).toEqual([
    1,
    expect.stringMatching(/over 1 s/),
    1,
  ]);
});
