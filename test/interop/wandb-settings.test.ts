import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, it } from 'vitest';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { ROOT, scratch } from '../support/helpers.js';
import { wandbServer } from '../support/wandb.js';

const KEYS = JSON.stringify(['mode', 'base_url', 'project', 'entity', 'run_id', 'run_name', 'run_group', 'run_notes']);
const IN_PYTHON = `
import json, wandb
from wandb.cli import cli
from wandb.sdk import wandb_setup
cli.offline.callback()
wandb.teardown()
print(json.dumps({key: getattr(wandb_setup.singleton().settings, key) for key in ${KEYS}}))`;
const moduleAt = (path) => JSON.stringify(pathToFileURL(join(ROOT, 'dist/src', path)));
const IN_FINCH = `
  import { z } from ${moduleAt('core/options.js')};
  import { readSetting } from ${moduleAt('tracking/wandb/settings.js')};
  console.log(JSON.stringify(Object.fromEntries(${KEYS}.map((key) => [key, readSetting('test', key, z.string())]))));`;

it.each(['wandb', '.wandb'])(
  'after `wandb offline` in %s, Finch reads what the official client reads',
  async (folder) => {
    const [{ url }, cwd] = [await wandbServer(), scratch()];
    const { WANDB_BASE_URL: _, ...inherited } = process.env;
    const variables = { WANDB_RUN_ID: 'a1', WANDB_NAME: 'first', WANDB_RUN_GROUP: 'g', WANDB_ENTITY: 'mine' };
    const env = { ...inherited, ...variables, WANDB_ERROR_REPORTING: 'false' };
    const run = (command, ...args) => execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
    const settings = `[default]\nmode = online\nbase_url = ${url}\nProject: p\nentity = team\nrun_notes = a # b\n  c\n`;
    writeFileSync(join(env.WANDB_CONFIG_DIR, 'settings'), settings);
    mkdirSync(join(cwd, folder));
    const official = JSON.parse(run(pythonEnv('test'), '-c', IN_PYTHON).trim().split('\n').at(-1));
    expect(existsSync(join(cwd, folder, 'settings'))).toBe(true);
    expect(official).toMatchObject({ mode: 'offline', base_url: url, entity: 'mine' });
    expect(JSON.parse(run(process.execPath, '--input-type=module', '-e', IN_FINCH))).toEqual(official);
  },
);
