// The environment variables of Python's huggingface_hub. @huggingface/hub reads none but those of the cache's path.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { show } from '../core/text.js';
import { expandHome } from './files.js';

export function isEnabled(variable: string): boolean {
  return /^(1|on|yes|true)$/i.test(process.env[variable] ?? '');
}

function pathFrom(variable: string): string | undefined {
  const path = process.env[variable];
  return path ? resolve(expandHome(path)) : undefined;
}

function hubHome(): string {
  return pathFrom('HF_HOME') ?? join(pathFrom('XDG_CACHE_HOME') ?? join(homedir(), '.cache'), 'huggingface');
}

export function hubCache(): string {
  return pathFrom('HF_HUB_CACHE') ?? pathFrom('HUGGINGFACE_HUB_CACHE') ?? join(hubHome(), 'hub');
}

export function hubEndpoint(): string {
  const endpoint = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  // Error messages quote the address, and would show a password in it.
  if (/^[^/]*(\/\/)?[^/]*@/.test(endpoint)) throw new TypeError('HF_ENDPOINT must hold no password. Set HF_TOKEN');
  if (!/^https?:\/\//.test(endpoint)) throw new TypeError(`HF_ENDPOINT must be a web address, got ${show(endpoint)}`);
  return endpoint;
}

/** The access token, or an empty string if none is to be sent. */
export async function hubToken(): Promise<string> {
  if (isEnabled('HF_HUB_DISABLE_IMPLICIT_TOKEN')) return '';
  const path = pathFrom('HF_TOKEN_PATH') ?? join(hubHome(), 'token');
  const given = process.env.HF_TOKEN?.trim();
  const token = given || (await readFile(path, 'utf8').catch(() => '')).trim();
  // `fetch` would quote an invalid header, token included, in its error.
  if (/[^\x21-\x7e]/.test(token))
    throw new TypeError(`${given ? 'HF_TOKEN' : path} holds characters that no token has`);
  return token;
}
