// Which server to send to, and with which key: found where the official client looks.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { parseOptions, z } from '../../core/options.js';
import { trackerShape } from '../trackers.js';

/** The hosted service answers at both, and `wandb login` has filed keys under either. */
const HOSTED = ['api.forge.coreweave.com', 'api.wandb.ai'];
const HOSTED_PAGES = 'https://forge.coreweave.com/wandb';

export const KEY_ADVICE = 'Set WANDB_API_KEY, or run `wandb login`';

/** The checked value of an environment variable. One that is set to nothing counts as unset. */
export function variable<T>(owner: string, name: string, schema: z.ZodType<T>): T | undefined {
  const value = process.env[name]?.trim();
  return value ? parseOptions(owner, z.object({ [name]: schema }), { [name]: value })[name] : undefined;
}

function isServerUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, host, username, password, search, hash } = new URL(text);
  if (username || password || search || hash) return false;
  return protocol === 'https:' || (protocol === 'http:' && !HOSTED.includes(host));
}

// Its own message, since the usual one would quote a password.
const serverSchema = z.string().refine(isServerUrl, {
  error: 'must be a URL such as https://wandb.example.com, with no user or query. The hosted service needs https',
});

/** The server's address, without a slash at its end. No file can name it, so none can send the key elsewhere. */
export function serverOf(owner: string): string {
  return new URL(variable(owner, 'WANDB_BASE_URL', serverSchema) ?? `https://${HOSTED[0]}`).href.replace(/\/+$/, '');
}

/** Where a server shows its runs. */
export function pagesOf(server: string): string {
  return HOSTED.includes(new URL(server).host) ? HOSTED_PAGES : server.replace('://api.', '://app.');
}

function readNetrc(): string {
  const named = process.env.NETRC?.replace(/^~(?=[/\\])/, homedir());
  const path = named || ['.netrc', '_netrc'].map((name) => join(homedir(), name)).find(existsSync);
  try {
    return path ? readFileSync(path, 'utf8') : '';
  } catch {
    // Then there is no key, which is reported.
    return '';
  }
}

/** Each machine's password. That of `default` is left out: it was not meant for this service. */
function passwordsOf(netrc: string): Map<string, string> {
  const text = netrc.replace(/^[ \t]*#.*/gm, '#').replace(/^[ \t]*macdef\b.*(\r?\n.*\S.*)*/gm, '');
  const words = (text.match(/"[^"]*"|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/, '$2'));
  const passwords = new Map<string, string>();
  let machine: string | undefined;
  for (let i = 0; i < words.length; i++) {
    if (words[i] === 'machine') machine = words[++i];
    else if (words[i] === 'default') machine = undefined;
    else if (['login', 'user', 'account'].includes(words[i])) i++;
    else if (words[i] === 'password' && words[++i] && machine) passwords.set(machine, words[i]);
  }
  return passwords;
}

export function keyOf(owner: string, server: string): string | undefined {
  const key = variable(owner, 'WANDB_API_KEY', trackerShape.wandbApiKey);
  if (key) return key;
  const { host } = new URL(server);
  const passwords = passwordsOf(readNetrc());
  return [host, ...(HOSTED.includes(host) ? HOSTED : [])].map((name) => passwords.get(name)).find(Boolean);
}
