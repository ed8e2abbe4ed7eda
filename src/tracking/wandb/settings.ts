// Reads the official client's settings: its environment variables, and the files that its commands write.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseOptions, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { expandHome } from '../../storage/files.js';

/** The variable of each setting, by its key in a settings file. */
const VARIABLES = {
  api_key: 'WANDB_API_KEY',
  base_url: 'WANDB_BASE_URL',
  entity: 'WANDB_ENTITY',
  mode: 'WANDB_MODE',
  project: 'WANDB_PROJECT',
  resume: 'WANDB_RESUME',
  run_group: 'WANDB_RUN_GROUP',
  run_id: 'WANDB_RUN_ID',
  run_job_type: 'WANDB_JOB_TYPE',
  run_name: 'WANDB_NAME',
  run_notes: 'WANDB_NOTES',
  run_tags: 'WANDB_TAGS',
};

function parseSetting<T>(owner: string, name: string, schema: z.ZodType<T>, value: string): T {
  return parseOptions(owner, z.object({ [name]: schema }), { [name]: value })[name];
}

/** The folder that an environment variable names, in which `~` is the home folder. */
export function readFolderVariable(name: string): string | undefined {
  return expandHome(process.env[name]?.trim() ?? '') || undefined;
}

/**
 * The `[default]` section of a file, in the dialect of Python's configparser. The `ini` package would miss
 * `key: value`, and cut a value at `#`.
 */
function parseSettingsFile(text: string): Map<string, string> {
  const settings = new Map<string, string>();
  let section: string | undefined;
  let last: { key: string; indent: number } | undefined;
  for (const [index, line] of text.split('\n').entries()) {
    const [content, indent] = [line.trim(), line.search(/\S/)];
    if (/^($|[#;])/.test(content)) continue;
    const [, header] = /^\[(.+)\]/.exec(content) ?? [];
    const [, key, value] = /^(.+?)\s*[=:]\s*(.*)$/.exec(content) ?? [];
    if (last && indent > last.indent) {
      if (section === 'default') settings.set(last.key, `${settings.get(last.key)}\n${content}`.trim());
    } else if (header) [section, last] = [header, undefined];
    else if (key && section) {
      last = { key: key.toLowerCase(), indent };
      if (section === 'default') settings.set(last.key, value);
    } else throw new Error(`line ${index + 1} must be "key = value", under [default]`);
  }
  return settings;
}

/** A file that can't be read is an error, since it may be what keeps a run offline or on a private server. */
function readSettingsFile(owner: string, path: string): Map<string, string> {
  try {
    return existsSync(path) ? parseSettingsFile(readFileSync(path, 'utf8')) : new Map();
  } catch (cause) {
    throw new Error(`${owner}: cannot read the W&B settings in ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** The working directory's settings file, then the user's. */
function settingsFiles(): string[] {
  const userFolder = readFolderVariable('WANDB_CONFIG_DIR') ?? join(homedir(), '.config', 'wandb');
  return [existsSync('.wandb') ? '.wandb' : 'wandb', userFolder].map((folder) => resolve(folder, 'settings'));
}

/** Reads and validates a setting from its variable, or else from the first settings file in which it is not empty. */
export function readSetting<T>(owner: string, key: keyof typeof VARIABLES, schema: z.ZodType<T>): T | undefined {
  const fromVariable = process.env[VARIABLES[key]]?.trim();
  if (fromVariable) return parseSetting(owner, VARIABLES[key], schema, fromVariable);
  for (const path of settingsFiles()) {
    const value = readSettingsFile(owner, path).get(key);
    if (value) return parseSetting(`${owner}: ${path}`, key, schema, value);
  }
  return undefined;
}
