import { createReadStream, existsSync } from 'node:fs';
import { appendFile, truncate } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { messageOf, show } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import type { FinishedRollout, RolloutGymOptions } from '../../llm/gyms/rollouts.js';
import type { Message } from '../../llm/model/tokenizer.js';
import type { Termination } from '../../llm/rollouts/contracts.js';
import { writeAtomically } from '../../storage/files.js';
import type { Logger, RunInfo } from '../../tracking/logger.js';

/** A rollout, to be read. */
export interface RolloutReport {
  uid: string;
  task: Row;
  termination: Termination;
  reward: number;
  isCorrect: boolean;
  masked: boolean;
  attempts: number;
  error?: string;
  metrics: Record<string, number>;
  trajectories: {
    name: string;
    reward: number;
    /** What the model was shown in its last turn. */
    messages: readonly Message[];
    steps: { text: string; finish: string; tokens: number; reward: number; [field: string]: unknown }[];
  }[];
}

export function reportOf({ uid, task, failure, trajectories, ...rest }: FinishedRollout): RolloutReport {
  return {
    uid,
    task,
    ...rest,
    ...(failure && { error: messageOf(failure.error) }),
    trajectories: trajectories.map(({ name, reward, steps }) => ({
      name,
      reward,
      messages: steps.at(-1)?.messages ?? [],
      steps: steps.map(({ fields, text, finish, completion, reward }) => ({
        ...fields,
        text,
        finish,
        tokens: completion.length,
        reward,
      })),
    })),
  };
}

/** Rows and observations are the user's, and may hold what JSON can't. */
function toJson(value: unknown): string {
  const path: unknown[] = [];
  return JSON.stringify(value, function (this: unknown, _key: string, item: unknown) {
    path.length = path.indexOf(this) + 1;
    if (typeof item === 'bigint' || path.includes(item)) return show(item);
    if (typeof item === 'object') path.push(item);
    return item;
  });
}

/** One line for each rollout. A generation is written when it ends, in the order of its members. */
export class TrajectoryLog implements Logger {
  private readonly pending = new Map<number, string[]>();

  constructor(private readonly path: string) {}

  readonly observe: NonNullable<RolloutGymOptions['observe']> = (member) => {
    const lines: string[] = [];
    this.pending.set(member, lines);
    return (rollouts, iteration) => {
      const where = iteration === undefined ? { split: 'validation' } : { split: 'train', iteration: iteration + 1 };
      for (const rollout of rollouts) lines.push(toJson({ member, ...where, ...reportOf(rollout) }));
    };
  };

  /** A resumed run drops what was written after its checkpoint. */
  async start({ history }: RunInfo): Promise<void> {
    if (history.length === 0 || !existsSync(this.path)) return writeAtomically(this.path, []);
    const input = createReadStream(this.path);
    let bytes = 0;
    for await (const line of createInterface({ input })) {
      if (!(Number(line.match(/^\{"generation":(\d+),/)?.[1]) <= history.length)) break;
      bytes += Buffer.byteLength(line) + 1;
    }
    input.destroy();
    await truncate(this.path, bytes);
  }

  async generation({ generation, members }: GenerationRecord): Promise<void> {
    for (const { id } of members) {
      const lines = this.pending.get(id) ?? [];
      await appendFile(this.path, lines.map((line) => `{"generation":${generation},${line.slice(1)}\n`).join(''));
    }
    this.pending.clear();
  }
}
