import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/**
 * The `--help` of a program made with commander, and then that of each command under it.
 * @param {string} program
 * @param {string[]} [command]
 * @returns {Promise<string[]>}
 */
export async function listCommands(program, command = []) {
  const { stdout } = await promisify(execFile)(process.execPath, [program, ...command, '--help']);
  const section = stdout.match(/^Commands:\n((?: .*\n)+)/m)?.[1] ?? '';
  const names = [...section.matchAll(/^ {2}([\w-]+)/gm)].map(([, name]) => name).filter((name) => name !== 'help');
  const inner = await Promise.all(names.map((name) => listCommands(program, [...command, name])));
  return [stdout.trimEnd(), ...inner.flat()];
}
