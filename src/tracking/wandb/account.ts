// Finds the W&B server and API key, in the places where the official client looks.

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from '../../core/options.js';
import { expandHome } from '../../storage/files.js';
import { apiKeySchema } from '../../training/spec/wandb-options.js';
import { readSetting } from './settings.js';

/** The hosted service answers at both hosts, and `wandb login` has stored keys under either. */
const HOSTED_API_HOSTS = ['api.forge.coreweave.com', 'api.wandb.ai'];
const HOSTED_APP_URL = 'https://forge.coreweave.com/wandb';

export const KEY_ADVICE = 'Set WANDB_API_KEY, or run `wandb login`';

function isServerUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, host, username, password, search, hash } = new URL(text);
  if (username || password || search || hash) return false;
  return protocol === 'https:' || (protocol === 'http:' && !HOSTED_API_HOSTS.includes(host));
}

// The message is custom because the default one quotes the value, which may hold a password.
const serverSchema = z.string().refine(isServerUrl, {
  error: 'must be a URL such as https://wandb.example.com, with no user or query. The hosted service needs https',
});

/**
 * The server's URL, without a trailing slash. It comes only from W&B's own settings, so that no run's config or spool
 * can send the key elsewhere.
 */
export function serverOf(owner: string): string {
  return new URL(readSetting(owner, 'base_url', serverSchema) ?? `https://${HOSTED_API_HOSTS[0]}`).href.replace(
    /\/+$/,
    '',
  );
}

/** The URL of the web app that shows a server's runs. */
export function appUrlOf(server: string): string {
  return HOSTED_API_HOSTS.includes(new URL(server).host) ? HOSTED_APP_URL : server.replace('://api.', '://app.');
}

function readNetrc(): string {
  const named = expandHome(process.env.NETRC ?? '');
  const path = named || ['.netrc', '_netrc'].map((name) => join(homedir(), name)).find(existsSync);
  try {
    return path ? readFileSync(path, 'utf8') : '';
  } catch {
    // An unreadable file counts as holding no key, and the caller reports the missing key.
    return '';
  }
}

/** The password of each machine in a netrc file. The `default` entry is skipped: it was not meant for W&B. */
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

/** The API key for `server`, from W&B's settings or else the netrc file. */
export function keyOf(owner: string, server: string): string | undefined {
  const key = readSetting(owner, 'api_key', apiKeySchema);
  if (key) return key;
  const { host } = new URL(server);
  const passwords = passwordsOf(readNetrc());
  return [host, ...(HOSTED_API_HOSTS.includes(host) ? HOSTED_API_HOSTS : [])]
    .map((name) => passwords.get(name))
    .find(Boolean);
}
