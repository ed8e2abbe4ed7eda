// An ordinary agent with a calculator. It knows nothing of Finch, and works with any server that speaks OpenAI's protocol.
import type OpenAI from 'openai';

const OPERATIONS: Record<string, (a: number, b: number) => number> = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
};

export const TOOLS: OpenAI.ChatCompletionTool[] = [
  {
    type: 'function',
    function: {
      name: 'calculate',
      parameters: {
        type: 'object',
        properties: { operation: { enum: Object.keys(OPERATIONS) }, a: { type: 'number' }, b: { type: 'number' } },
      },
    },
  },
];

export function calculate({ operation, a, b }: { operation: string; a: number; b: number }): string {
  return Object.hasOwn(OPERATIONS, operation) ? String(OPERATIONS[operation](a, b)) : 'unknown operation';
}

export async function solve(client: OpenAI, question: string): Promise<string> {
  const messages: OpenAI.ChatCompletionMessageParam[] = [{ role: 'user', content: question }];
  for (let turn = 0; turn < 2; turn++) {
    const request = { model: 'solver', messages, tools: TOOLS, temperature: 0, max_tokens: 48 };
    const [{ message }] = (await client.chat.completions.create(request)).choices;
    if (!message.tool_calls) return message.content ?? '';
    messages.push(message);
    for (const call of message.tool_calls.filter((made) => made.type === 'function'))
      messages.push({ role: 'tool', tool_call_id: call.id, content: calculate(JSON.parse(call.function.arguments)) });
  }
  return '';
}
