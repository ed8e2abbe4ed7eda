import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import { assertWritable } from '../../storage/files.js';
import { CHECKPOINT_FOLDER, SPOOL_FOLDER } from '../../storage/run-folder.js';
import type { Logger, RunInfo } from '../../training/loop/logger.js';
import type { RunSpec } from '../../training/spec/spec.js';
import { wandbNameSchema, wandbOptionsSchema } from '../../training/spec/wandb-options.js';
import { KEY_ADVICE, keyOf, serverOf } from './account.js';
import { WandbClient } from './client.js';
import { WandbLogger } from './logger.js';
import { readFolderVariable, readSetting } from './settings.js';
import { readSpool, type Spool, spoolsIn } from './spool.js';

// `run` and `dryrun` are older names of `online` and `offline`.
const modeSchema = z
  .string()
  .toLowerCase()
  .pipe(z.enum(['online', 'offline', 'disabled', 'run', 'dryrun']));

const tagsSchema = z
  .string()
  .transform((text): string[] | undefined => text.split(',').flatMap((tag) => tag.trim() || []))
  .pipe(wandbOptionsSchema.shape.tags);

/** The run's id, project and labels: each from its option, or else from W&B's settings. */
function labelsOf({ owner, wandbProject, wandbEntity, wandbRunName, wandbOptions = {} }: RunSpec) {
  const { id, group, jobType, tags, notes } = wandbOptions;
  return {
    id: id ?? readSetting(owner, 'run_id', wandbOptionsSchema.shape.id),
    project: wandbProject ?? readSetting(owner, 'project', wandbNameSchema),
    entity: wandbEntity ?? readSetting(owner, 'entity', wandbNameSchema),
    name: wandbRunName ?? readSetting(owner, 'run_name', z.string()),
    group: group ?? readSetting(owner, 'run_group', z.string()),
    jobType: jobType ?? readSetting(owner, 'run_job_type', z.string()),
    tags: tags ?? readSetting(owner, 'run_tags', tagsSchema),
    notes: notes ?? readSetting(owner, 'run_notes', z.string()),
  };
}

/** Where the run that wrote a checkpoint kept its spool: beside the checkpoint, or in the run folder above it. */
function foldersNear(resume: string): string[] {
  const folder = resolve(statSync(resume).isDirectory() ? resume : dirname(resume));
  const above = basename(folder) === CHECKPOINT_FOLDER ? [dirname(folder)] : [];
  return [folder, ...above].map((path) => join(path, SPOOL_FOLDER));
}

/** Reads the spools in `folders`, the most recently started first. */
async function readSpools(folders: readonly string[]): Promise<Spool[]> {
  const spools: Spool[] = [];
  for (const path of (await Promise.all(folders.map(spoolsIn))).flat()) {
    await readSpool(path).then(
      (spool) => spools.push(spool),
      (error: unknown) => warn(`${messageOf(error)}. Its W&B run is not continued`),
    );
  }
  return spools.sort((a, b) => b.run.started - a.run.started);
}

/** Returns a function that finds the spool which a resumed run continues. */
async function resumedSpoolFinder(
  resume: string | undefined,
  id: string | undefined,
  folder: string | undefined,
): Promise<(run: RunInfo) => Spool | undefined> {
  if (resume === undefined) return () => undefined;
  const own = await readSpools(folder ? [folder] : []);
  const others = await readSpools(foldersNear(resume).filter((near) => !folder || near !== resolve(folder)));
  return ({ config, history }) => {
    const matches = ({ run }: Spool): boolean => run.seed === config.seed && run.id === (id ?? run.id);
    const other = others.find(matches);
    // An old checkpoint that is resumed into another folder starts a branch, and so a W&B run of its own.
    return own.find(matches) ?? (other && (!folder || other.rows.length <= history.length) ? other : undefined);
  };
}

function clientOf({ owner, wandbApiKey, runDir }: RunSpec): WandbClient | undefined {
  const server = serverOf(owner);
  const key = wandbApiKey?.trim() ?? keyOf(owner, server);
  if (key) return new WandbClient(server, key);
  if (!runDir) {
    throw new Error(
      `${owner}: wb is true, but there is no API key. ${KEY_ADVICE}, or give wandbApiKey. Or give runDir, to log offline there`,
    );
  }
  warn(`there is no W&B API key, so the run is logged offline. ${KEY_ADVICE}, and \`finch sync\` sends it later`);
  return undefined;
}

/** Checks the W&B settings and returns the logger, or undefined if the mode is `disabled`. */
export async function openWandb(settings: RunSpec): Promise<Logger | undefined> {
  const { owner, wandbOptions = {}, runDir, checkpointPath, resume } = settings;
  const { dir, config, finishTimeout = 5 } = wandbOptions;
  const mode = wandbOptions.mode ?? readSetting(owner, 'mode', modeSchema);
  if (mode === 'disabled') return undefined;
  const given = labelsOf(settings);
  if (resume === undefined && (readSetting(owner, 'resume', z.string()) ?? 'never') !== 'never')
    warn('WANDB_RESUME has no effect: a W&B run is continued when its training is resumed from a checkpoint');
  const client = mode === 'offline' || mode === 'dryrun' ? undefined : clientOf(settings);
  const parent = dir ?? runDir ?? checkpointPath ?? readFolderVariable('WANDB_DIR') ?? (client ? undefined : '.');
  const folder = parent && join(parent, SPOOL_FOLDER);
  if (folder) {
    const path = join(folder, `finch-${given.id ?? 'run'}.jsonl`);
    await assertWritable(`${owner}: wb`, path);
    if (given.id && resume === undefined && !settings.overwriteCheckpoints && existsSync(path))
      throw new Error(`${owner}: ${folder} already holds the W&B run ${given.id}. Resume it, or choose another id`);
  }
  return new WandbLogger({
    client,
    folder,
    given,
    extraConfig: config,
    findResumedSpool: await resumedSpoolFinder(resume, given.id, folder),
    finishTimeoutMs: 1000 * finishTimeout,
    verbose: settings.verbose,
  });
}
