import { messageOf, toJson } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { Message } from '../model/tokenizer.js';
import type { Termination } from '../rollouts/contracts.js';
import type { FinishedRollout, RolloutGymOptions } from './rollouts.js';

/** A rollout in readable form: its task, its texts and its rewards. */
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

/** @internal */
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

/** @internal One member's lines for the trajectory log, by iteration. Those of validation are under `Infinity`. */
export type Transcript = Map<number, string[]>;

/** @internal Collects a line of JSON for each rollout of the generation under way, by the member's id. */
export class Transcripts {
  readonly pending = new Map<number, Transcript>();

  readonly observe: NonNullable<RolloutGymOptions['observe']> = (member) => (rollouts, iteration) => {
    const where = iteration === undefined ? { split: 'validation' } : { split: 'train', iteration: iteration + 1 };
    const lines = rollouts.map((rollout) => toJson({ member, ...where, ...reportOf(rollout) }));
    this.add(member, new Map([[iteration ?? Infinity, lines]]));
  };

  /** The lines of a job that is run again replace those of its earlier attempt. */
  add(member: number, transcript: Transcript): void {
    this.pending.set(member, new Map([...(this.pending.get(member) ?? []), ...transcript]));
  }

  /** Removes a member's transcript, and returns it. */
  take(member: number): Transcript {
    const transcript = this.pending.get(member) ?? new Map();
    this.pending.delete(member);
    return transcript;
  }
}
