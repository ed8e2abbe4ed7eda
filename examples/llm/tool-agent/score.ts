// Scores the agent against a server, such as `finch serve runs/tool-agent/elite`. Usage: score.ts [BASE_URL]
import OpenAI from 'openai';
import { solve } from './agent.js';
import { wordProblems } from './problems.js';

const client = new OpenAI({ baseURL: process.argv[2] ?? 'http://127.0.0.1:8000/v1', apiKey: 'unused' });
const results = await Promise.all(
  wordProblems(200, 5).map(async ({ question, answer }) => (await solve(client, question)) === answer),
);
console.log(`success on 200 held-out problems when served: ${(results.filter(Boolean).length / 200).toFixed(3)}`);
