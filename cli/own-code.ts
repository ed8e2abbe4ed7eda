// The flags that supply an agent's algorithm and network, which its file never names.
import { existsSync, statSync } from 'node:fs';
import type { Command } from 'commander';
import type { Agent } from '../src/agent/agent.js';
import type { ModuleRef } from '../src/core/modules.js';
import { messageOf } from '../src/core/text.js';
import { UsageError } from './exit.js';

export interface OwnCodeFlags {
  algorithm?: string;
  algorithmOptions?: string;
  network?: string;
  networkOptions?: string;
}

export interface OwnCode {
  algorithm?: ModuleRef;
  network?: ModuleRef;
}

export function withOwnCodeFlags(command: Command): Command {
  return command
    .option('--algorithm <module>', 'your own algorithm: FILE for its default export, or FILE#EXPORT')
    .option('--algorithm-options <json>', 'the options, if that export is a function')
    .option('--network <module>', 'your own network, in the same form')
    .option('--network-options <json>', 'the options, if that export is a function');
}

export function moduleRef(flag: string, given: string | undefined, json: string | undefined): ModuleRef | undefined {
  if (given === undefined) {
    if (json !== undefined) throw new UsageError(`${flag}-options needs ${flag}`);
    return undefined;
  }
  const [, module = given, exportName] = (!existsSync(given) && given.match(/^(.+)#([\w$]+)$/)) || [];
  if (!statSync(module, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`${flag}: there is no module file at ${module}`);
  try {
    return { module, exportName, options: json === undefined ? undefined : JSON.parse(json) };
  } catch (error) {
    throw new UsageError(`${flag}-options must be JSON: ${messageOf(error)}`);
  }
}

export function ownCodeOf(flags: OwnCodeFlags): OwnCode {
  return {
    algorithm: moduleRef('--algorithm', flags.algorithm, flags.algorithmOptions),
    network: moduleRef('--network', flags.network, flags.networkOptions),
  };
}

export async function loadWith(path: string, code: OwnCode): Promise<Agent> {
  const { loadAgent } = await import('../algorithms/load-agent.js');
  return loadAgent(path, code).catch((error: unknown) => {
    const advice = messageOf(error).replace(/loadAgent\(path, \{ (\w+) \}\)/, '--$1 MODULE');
    throw advice === messageOf(error) ? error : new UsageError(advice);
  });
}

/** Loads an agent with `code`, or else with `fallback`'s, since agents that meet in a game may need different code. */
export async function loadEither(path: string, code: OwnCode, fallback: () => Promise<OwnCode>): Promise<Agent> {
  try {
    return await loadWith(path, code);
  } catch (error) {
    return loadWith(path, await fallback()).catch((later: unknown) => {
      throw code.algorithm || code.network ? error : later;
    });
  }
}
