import { existsSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { baseStateSchema, type Member } from '../../agent/member/member.js';
import type { MemberState } from '../../agent/member/state.js';
import type { Store } from '../../buffers/store.js';
import { anyNumber, count, DAMAGED, parseOptions, z } from '../../core/options.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import { type DocumentFormat, encodeDocument, hasFormat, readDocument } from '../../storage/document.js';
import { assertWritable, writeAtomically } from '../../storage/files.js';
import { PartStore, partNameSchema } from '../../storage/part-store.js';
import { CHECKPOINT_FOLDER, LATEST_CHECKPOINT_FILE } from '../../storage/run-folder.js';
import { frozenPolicy } from '../../training/episodes/worker-context.js';
import { memberStepsOf, type RunState } from '../../training/loop/run-state.js';
import { loadReplay, type Segment, savedReplaySchema, saveReplay } from './saved-replay.js';

export const CHECKPOINT: DocumentFormat = { name: 'checkpoint', version: 1 };

/** Older generations' records go into parts of this many, which are written once and not with every checkpoint. */
const GENERATIONS_PER_PART = 32;

const pairSchema = z.object({ a: z.string(), b: z.string(), games: count });
const envOptionsSchema = z.record(z.string(), z.unknown()).optional();

export const historySchema = z.array(
  z
    .object({
      generation: count,
      memberSteps: count,
      steps: count,
      totalSteps: count.optional(),
      seconds: z.number(),
      members: z.array(
        z.object({
          id: z.int(),
          parent: z.int().nullable(),
          mutation: z.string(),
          fitness: anyNumber,
          hp: z.record(z.string(), z.union([anyNumber, z.boolean(), z.string()])),
          hidden: z.record(z.string(), z.array(count)),
          parameters: count,
          metrics: z.record(z.string(), anyNumber),
        }),
      ),
      newElite: z.boolean().optional(),
      eliteId: z.int(),
      eliteFitness: anyNumber,
      league: z
        .object({
          ratings: z.record(z.string(), z.number()),
          results: z.array(pairSchema.extend({ score: z.number() })),
        })
        .optional(),
      envOptions: envOptionsSchema,
    })
    // Records from before scoring steps were counted have only those of training.
    .transform(({ totalSteps, ...record }) => ({ ...record, totalSteps: totalSteps ?? record.steps })),
);

const witnessSchema = z.object({
  seeds: z.array(z.int()).min(1),
  random: baseStateSchema.shape.random,
  scores: z.array(z.number()).min(1),
});

const frozenSchema = z.looseObject({ networks: z.record(z.string(), z.looseObject({ weights: z.unknown() })) });

const checkpointSchema = z.object({
  seed: z.int(),
  population: z.array(z.unknown()).min(1),
  elite: z
    .object({
      state: z.unknown(),
      fitness: anyNumber,
      witness: witnessSchema.optional(),
      isStale: z.boolean().optional(),
    })
    .optional(),
  league: z
    .object({
      archive: z.array(z.object({ generation: count, state: frozenSchema })).min(1),
      tallies: z.array(pairSchema.extend({ margin: z.number() })),
      scale: z.number().min(0),
    })
    .optional(),
  nextId: count,
  rows: z.string().optional(),
  date: z.iso.datetime({ local: true, precision: -1 }).optional(),
  envOptions: envOptionsSchema,
  curriculumAt: count.optional(),
  historyParts: z.array(partNameSchema),
  replay: savedReplaySchema.optional(),
  history: historySchema,
});

/** The checkpoint file that `path` means: itself, or the latest one in a checkpoint folder or a run folder. */
function locate(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return path;
  const found = [join(path, LATEST_CHECKPOINT_FILE), join(path, CHECKPOINT_FOLDER, LATEST_CHECKPOINT_FILE)].find(
    (file) => existsSync(file),
  );
  if (!found) throw new Error(`resume: the folder ${path} holds no checkpoint`);
  return found;
}

/** Throws unless the records are those of the generations after the first `before`, each with every member. */
function inOrder(records: GenerationRecord[], before: number, size: number): GenerationRecord[] {
  if (records.every(({ generation, members }, i) => generation === before + i + 1 && members.length === size))
    return records;
  throw new Error('its history lacks a generation or a member');
}

/** For each run that `readCheckpoint` gave, the parts that already hold its buffer and need not be written again. */
const savedSegments = new WeakMap<RunState, Segment[]>();

/** Reads a run, and refuses it unless it has members like those of `pop`, and as many, and a buffer like `store`. */
export async function readCheckpoint(
  path: string,
  pop: readonly Member[],
  store: Store | undefined,
): Promise<RunState> {
  const file = locate(path);
  const member = (data: unknown) => pop[0].parseState(data);
  // An archived policy is stored without Adam's moments, and is checked with its weights in their place.
  const frozen = (data: z.output<typeof frozenSchema>): MemberState => {
    const networks = Object.entries(data.networks).map(([name, each]) => [
      name,
      { ...each, m: each.weights, v: each.weights },
    ]);
    return frozenPolicy(member({ ...data, networks: Object.fromEntries(networks) }) as MemberState);
  };
  const { historyParts, replay, ...rest } = await readDocument(CHECKPOINT, file, (data) => {
    const { population, elite, league, ...fields } = parseOptions(DAMAGED, checkpointSchema, data);
    if (population.length !== pop.length)
      throw new Error(`it has ${population.length} members, but pop has ${pop.length}`);
    inOrder(fields.history, fields.historyParts.length * GENERATIONS_PER_PART, pop.length);
    const archive = league?.archive.map((entry) => ({ ...entry, state: frozen(entry.state) })) ?? [];
    return {
      ...fields,
      ...(league && { league: { ...league, archive } }),
      population: population.map(member),
      elite: elite && { ...elite, state: member(elite.state) },
    };
  });
  const archived: GenerationRecord[] = [];
  const parts = new PartStore(dirname(file));
  for (const name of historyParts) {
    const check = (data: unknown) => inOrder(parseOptions(DAMAGED, historySchema, data), archived.length, pop.length);
    for (const record of await parts.read(name, check)) archived.push(record);
  }
  const history = [...archived, ...rest.history];
  const run = { ...rest, history, replay: store && (await loadReplay(parts, replay, store)) };
  savedSegments.set(run, replay?.segments ?? []);
  return run;
}

/** Older checkpoints may still refer to parts that the latest no longer uses. */
async function holdsOtherCheckpoints(folder: string): Promise<boolean> {
  for (const name of await readdir(folder)) {
    if (name !== LATEST_CHECKPOINT_FILE && !name.endsWith('.tmp') && (await hasFormat(CHECKPOINT, join(folder, name))))
      return true;
  }
  return false;
}

/** Whether a checkpoint has a finished generation. One that can't be read counts as having one, so that it is kept. */
export function hasProgress(file: string): Promise<boolean> {
  return readDocument(CHECKPOINT, file, (data) => checkpointSchema.parse(data).elite !== undefined).catch(() => true);
}

interface CheckpointSettings {
  folder: string;
  /** Steps per member between checkpoints. Undefined saves after every generation, and keeps only the latest. */
  every: number | undefined;
  overwrite: boolean;
  resume: string | undefined;
}

/** Keeps `latest.safetensors` in a folder current, and a numbered copy of each checkpoint unless told to overwrite. */
export class CheckpointWriter {
  private readonly historyParts: string[] = [];
  private saved: RunState | undefined;
  private readonly parts: PartStore;
  private segments: Segment[];

  private constructor(
    private readonly settings: CheckpointSettings,
    first: RunState,
  ) {
    this.parts = new PartStore(settings.folder);
    // A run that is resumed into another folder has to write its buffer there.
    const segments = savedSegments.get(first) ?? [];
    this.segments = segments.every(({ part }) => this.parts.has(part)) ? segments : [];
  }

  /** Refuses a folder that can't be written, or that holds another run. */
  static async open(option: string, settings: CheckpointSettings, first: RunState): Promise<CheckpointWriter> {
    const { folder, overwrite, resume } = settings;
    const latest = join(folder, LATEST_CHECKPOINT_FILE);
    await assertWritable(option, latest);
    const isOwn = resume !== undefined && resolve(dirname(locate(resume))) === resolve(folder);
    if (existsSync(latest) && !overwrite && !isOwn && (await hasProgress(latest))) {
      throw new Error(
        `${option}: ${folder} already holds a checkpoint. Pass it as resume, choose another folder, or set overwriteCheckpoints`,
      );
    }
    return new CheckpointWriter(settings, first);
  }

  /** Saves if the generation that just finished passed a multiple of `every`. */
  async afterGeneration(run: RunState): Promise<void> {
    const { every = 1 } = this.settings;
    const before = run.history.at(-2)?.memberSteps ?? 0;
    if (Math.floor(memberStepsOf(run) / every) > Math.floor(before / every)) await this.save(run);
  }

  async save(run: RunState): Promise<void> {
    if (run === this.saved) return;
    const { folder, every, overwrite } = this.settings;
    let archived = this.historyParts.length * GENERATIONS_PER_PART;
    for (; archived + GENERATIONS_PER_PART <= run.history.length; archived += GENERATIONS_PER_PART) {
      this.historyParts.push(await this.parts.write(run.history.slice(archived, archived + GENERATIONS_PER_PART)));
    }
    const replay = run.replay && (await saveReplay(this.parts, run.replay, this.segments));
    this.segments = replay?.segments ?? [];
    const bytes = encodeDocument(CHECKPOINT, {
      ...run,
      replay,
      historyParts: this.historyParts,
      history: run.history.slice(archived),
    });
    await writeAtomically(join(folder, LATEST_CHECKPOINT_FILE), bytes);
    const steps = memberStepsOf(run);
    if (every !== undefined && !overwrite && steps > 0) {
      await writeAtomically(join(folder, `step-${String(steps).padStart(9, '0')}.safetensors`), bytes);
    }
    this.saved = run;
    if (replay && !(await holdsOtherCheckpoints(folder))) {
      await this.parts.keepOnly([
        ...this.historyParts,
        ...replay.segments.map(({ part }) => part),
        ...replay.priorityParts,
      ]);
    }
  }
}
