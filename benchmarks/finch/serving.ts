// The same batch of prompts through `finch serve` and through `generate`. Both are greedy, and so give the same tokens.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { loadModel } from 'finch-rl';
import OpenAI from 'openai';
import { sum } from '#src/core/statistics.js';
import type { DECODE_SETTINGS } from '../settings.js';

type Settings = typeof DECODE_SETTINGS;

/** Times the second of two batches. `answer` gives the number of tokens in each answer. */
async function tokensPerSecond(
  { questions, batchSize }: Settings,
  answer: (prompts: string[]) => Promise<number[]>,
): Promise<number> {
  await answer(questions.slice(0, batchSize));
  const start = performance.now();
  return sum(await answer(questions.slice(batchSize, 2 * batchSize))) / ((performance.now() - start) / 1000);
}

export async function generated(settings: Settings): Promise<number> {
  const model = await loadModel(settings.model);
  return tokensPerSecond(settings, async (prompts) =>
    (await model.complete(prompts, { maxNewTokens: settings.newTokens })).map(({ completion }) => completion.length),
  );
}

/** The client runs on the server's cores. */
export async function served(settings: Settings): Promise<number> {
  const command = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
  const server = spawn(process.execPath, [command, 'serve', settings.model, '--port', '0']);
  try {
    const status = String(await once(server.stderr, 'data'));
    const [baseURL] = /http:\S+/.exec(status) ?? [];
    if (!baseURL) throw new Error(`finch serve did not start: ${status}`);
    const client = new OpenAI({ baseURL, apiKey: 'none' });
    const tokensOf = async (content: string): Promise<number> => {
      const request = { model: settings.model, temperature: 0, max_tokens: settings.newTokens };
      const { usage } = await client.chat.completions.create({ ...request, messages: [{ role: 'user', content }] });
      return usage?.completion_tokens ?? 0;
    };
    return await tokensPerSecond(settings, (prompts) => Promise.all(prompts.map(tokensOf)));
  } finally {
    server.kill();
  }
}
