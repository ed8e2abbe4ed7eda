import { createReadStream, existsSync } from 'node:fs';
import { appendFile, truncate } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { messageOf, toJson } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { GenerationRecord } from '../../evolution/strategy.js';
import type { FinishedRollout, RolloutGymOptions } from '../../llm/gyms/rollouts.js';
import type { Message } from '../../llm/model/tokenizer.js';
import type { Termination } from '../../llm/rollouts/contracts.js';
import { writeAtomically } from '../../storage/files.js';
import type { Logger, RunInfo, RunSummary } from '../../tracking/logger.js';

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

/** One line for each rollout of the generation under way, by the member's id. */
export class Transcripts {
  readonly pending = new Map<number, string[]>();

  readonly observe: NonNullable<RolloutGymOptions['observe']> = (member) => {
    const lines: string[] = [];
    this.pending.set(member, lines);
    return (rollouts, iteration) => {
      const where = iteration === undefined ? { split: 'validation' } : { split: 'train', iteration: iteration + 1 };
      for (const rollout of rollouts) lines.push(toJson({ member, ...where, ...reportOf(rollout) }));
    };
  };
}

/** Writes a generation's rollouts when it ends, in the order of its members. */
export class TrajectoryLog extends Transcripts implements Logger {
  private finished = 0;

  constructor(private readonly path: string) {
    super();
  }

  /** A resumed run drops what was written after its checkpoint. */
  async start({ history }: RunInfo): Promise<void> {
    this.finished = history.length;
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

  generation({ members }: GenerationRecord): Promise<void> {
    return this.flush(members.map(({ id }) => id));
  }

  /** The rollouts of a generation that failed are those that tell why. */
  async end({ stopReason }: RunSummary): Promise<void> {
    if (stopReason === 'error') await this.flush([...this.pending.keys()]);
  }

  private async flush(members: readonly number[]): Promise<void> {
    const start = `{"generation":${++this.finished},`;
    for (const id of members)
      await appendFile(this.path, (this.pending.get(id) ?? []).map((line) => `${start}${line.slice(1)}\n`).join(''));
    this.pending.clear();
  }
}
