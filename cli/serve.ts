import { existsSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { asUsage, EXIT, exit, stopSignal, UsageError } from './exit.js';
import { wholeNumber } from './flags.js';
import { printStatus } from './output.js';
import { type ModelFlags, openModel, withModelFlags } from './served-model.js';

const KEY_VARIABLE = 'FINCH_API_KEY';

interface Flags extends ModelFlags {
  port: number;
  host: string;
  apiKey?: string;
  allowOrigin?: string[];
}

function addOrigin(text: string, before: string[] = []): string[] {
  const origin = URL.canParse(text) ? new URL(text).origin : 'null';
  if (origin !== 'null') return [...before, origin];
  throw new InvalidArgumentError('It must be the origin of a page, such as http://localhost:5173.');
}

async function serve(source: string, flags: Flags): Promise<void> {
  const { host, port, device, allowOrigin = [] } = flags;
  const apiKey = flags.apiKey?.trim() || undefined;
  const [{ guarded, isLoopback, listen }, { respond }, { ModelBackend }] = await Promise.all([
    import('../src/node/llm/http-server.js'),
    import('../src/llm/openai/api.js'),
    import('../src/llm/openai/model-backend.js'),
  ]);
  if (!isLoopback(host) && !apiKey)
    throw new UsageError(
      `--host ${host} lets other machines in, so it needs an API key. Set ${KEY_VARIABLE}, or give --api-key`,
    );
  const name = existsSync(source) ? basename(resolve(source)) : source;
  const backend = new ModelBackend(await openModel(source, flags), {
    name,
    device,
    variables: flags.templateVariables,
  });
  const handler = guarded((request) => respond(request, backend), apiKey, allowOrigin);
  const { baseURL } = await asUsage(() => listen(handler, host, port));
  const stopped = stopSignal();
  printStatus(`serving ${name} at ${baseURL}`);
  exit((await stopped) === 'SIGINT' ? EXIT.interrupted : EXIT.done);
}

export function addServe(program: Command): void {
  withModelFlags(program.command('serve'))
    .description("Serve a language model or an adapter over OpenAI's chat protocol, until stopped")
    .option('--port <n>', 'the port, or 0 for a free one', wholeNumber(0, 65_535), 8000)
    .option('--host <address>', 'where to listen; any but loopback needs an API key', '127.0.0.1')
    .addOption(new Option('--api-key <key>', 'the key that clients must send').env(KEY_VARIABLE))
    .option('--allow-origin <origin>', 'lets the web pages of this origin use the server; repeatable', addOrigin)
    .action(serve);
}
