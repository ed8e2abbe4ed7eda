import { createInterface } from 'node:readline';
import { type Command, InvalidArgumentError } from 'commander';
import { messageOf, printable } from '../src/core/text.js';
import type { Message } from '../src/llm/model/messages.js';
import { EXIT } from './exit.js';
import { wholeNumber } from './flags.js';
import { printStatus } from './output.js';
import { type ModelFlags, openModel, withModelFlags } from './served-model.js';

interface Flags extends ModelFlags {
  system?: string;
  temperature: number;
  maxTokens: number;
  seed?: number;
}

function temperatureOf(text: string): number {
  if (text.trim() !== '' && Number(text) >= 0 && Number(text) <= 2) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0 to 2.');
}

async function chat(source: string, flags: Flags): Promise<void> {
  const { system, temperature, maxTokens: maxNewTokens, seed, device, templateVariables } = flags;
  const model = await openModel(source, flags);
  const opening = system === undefined ? [] : [{ role: 'system', content: system }];
  let messages: Message[] = opening;
  let answering: AbortController | undefined;
  const isTerminal = Boolean(process.stdin.isTTY);
  const lines = createInterface({ input: process.stdin, output: isTerminal ? process.stderr : undefined });
  lines.on('SIGINT', () => (answering ? answering.abort() : lines.close()));
  const ask = (): void => void (isTerminal && lines.prompt());
  if (isTerminal) printStatus('/reset starts again, Ctrl-C stops an answer, and Ctrl-D ends');
  ask();
  for await (const line of lines) {
    if (line.trim() === '/reset') messages = opening;
    else if (line.trim() !== '') {
      const asked = [...messages, { role: 'user', content: line }];
      answering = new AbortController();
      const { signal } = answering;
      let content = '';
      try {
        for await (const text of model.stream(asked, {
          temperature,
          maxNewTokens,
          seed,
          device,
          templateVariables,
          signal,
        })) {
          process.stdout.write(printable(text));
          content += text;
        }
        messages = [...asked, { role: 'assistant', content }];
      } catch (error) {
        if (!signal.aborted) printStatus(`${messageOf(error)}. /reset starts again`);
        if (!isTerminal) process.exitCode = EXIT.failed;
      }
      answering = undefined;
      process.stdout.write('\n');
    }
    ask();
  }
}

export function addChat(program: Command): void {
  withModelFlags(program.command('chat'))
    .description('Talk to a language model or an adapter in the terminal')
    .option('--system <text>', 'a system message')
    .option('--temperature <t>', '0 takes the likeliest token', temperatureOf, 0)
    .option('--max-tokens <n>', 'the most tokens in an answer', wholeNumber(1, 1_000_000), 512)
    .option('--seed <n>', 'seeds the sampling', wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .action(chat);
}
