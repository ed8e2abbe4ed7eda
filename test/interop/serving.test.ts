import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { AgentTrainer, SFT } from 'finch-rl';
import OpenAI from 'openai';
import { expect, it, onTestFinished } from 'vitest';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { bitsOf, ROOT, runNode, scratch } from '../support/helpers.js';
import { tinyModel, trainedAgent } from '../support/llm.js';

const FINCH = join(ROOT, 'dist/cli/main.js');
const model = await tinyModel({ context: 200 });
const agent = trainedAgent(SFT, model);
const user = (content) => ({ role: 'user', content });

async function savedAdapter() {
  const folder = join(scratch(), 'adapter');
  await agent.save(folder);
  return folder;
}

it('an agent in Python trains as the same agent does through model.generate', async () => {
  const train = (run) =>
    new AgentTrainer({
      workflowClass: () => ({ run }),
      trainDataset: [{ question: 'a' }],
      config: {
        ...{ 'model.name': model.name, seed: 1, 'tracking.verbose': false, 'population.size': 1 },
        ...{ 'training.maxSteps': 1, 'data.trainBatchSize': 1, 'algorithm.groupSize': 4, 'algorithm.maxNewTokens': 3 },
        'evolution.enabled': false,
      },
    }).train();
  const inPython = await train(async ({ question }, _, { baseURL, apiKey }) => {
    const env = { ...process.env, OPENAI_BASE_URL: baseURL, OPENAI_API_KEY: apiKey, NO_PROXY: '127.0.0.1' };
    const script = join(ROOT, 'test/interop/python/openai_agent.py');
    return Number((await promisify(execFile)(pythonEnv(), [script, question], { env })).stdout);
  });
  const direct = await train(async ({ question }, _, policy) => {
    const first = await policy.generate(question);
    const second = await policy.generate([user(question), { role: 'assistant', content: first.text }, user('again')]);
    return {
      reward: (second.text || ' ').charCodeAt(0),
      trajectories: [{ steps: [{ output: first }, { output: second }] }],
    };
  });
  expect(bitsOf(inPython)).toEqual(bitsOf(direct));
});

it('finch serve answers with an adapter, and ends for a signal', async () => {
  const env = { ...process.env, FINCH_API_KEY: 'secret' };
  const server = spawn(process.execPath, [FINCH, 'serve', await savedAdapter(), '--port', '0'], { env });
  onTestFinished(() => void server.kill('SIGKILL'));
  const [baseURL] = /http:\S+/.exec(String(await once(server.stderr, 'data')));
  const ask = (apiKey) =>
    new OpenAI({ baseURL, apiKey }).chat.completions.create({
      model: 'a',
      messages: [user('hi')],
      seed: 1,
      max_tokens: 20,
    });
  const options = { temperature: 1, seed: 1, maxNewTokens: 20 };
  expect((await ask('secret')).choices[0].message.content).toBe(await agent.generate('hi', options));
  expect(await model.generate('hi', options)).not.toBe(await agent.generate('hi', options));
  await expect(ask('other')).rejects.toMatchObject({ status: 401, code: 'invalid_api_key' });
  const second = await runNode([FINCH, 'serve', model.name, '--port', new URL(baseURL).port]);
  expect(second).toMatchObject({ status: 2, stderr: expect.stringMatching(/address already in use/) });
  server.kill('SIGTERM');
  expect(await once(server, 'exit')).toEqual([0, null]);
});

it('finch serve refuses to face a network without a key', async () => {
  const refused = await runNode([FINCH, 'serve', model.name, '--host', '0.0.0.0'], { env: { FINCH_API_KEY: '' } });
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/needs an API key/) });
});

it('finch chat keeps the conversation until it is reset', async () => {
  const chatting = promisify(execFile)(process.execPath, [FINCH, 'chat', await savedAdapter(), '--max-tokens', '6']);
  chatting.child.stdin.end('hi\nmore\n/reset\nhi\n');
  const first = await agent.generate('hi', { maxNewTokens: 6 });
  const history = [user('hi'), { role: 'assistant', content: first }, user('more')];
  expect((await chatting).stdout).toBe(`${first}\n${await agent.generate(history, { maxNewTokens: 6 })}\n${first}\n`);
});
