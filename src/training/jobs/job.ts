// A job trains or scores one member, or trains several that share. Its result depends on nothing but the job and the
// run's recipe, so it may run anywhere, and again if its worker dies.
import type { BaseState } from '../../agent/member/member.js';
import type { Experience } from '../../buffers/sampler.js';
import type { Device } from '../../engine/index.js';
import type { ModelData } from '../../llm/model/data.js';

/** The shares of the run that are over when a generation's training starts and ends. */
export interface Progress {
  start: number;
  end: number;
}

export interface Job<State extends BaseState = BaseState> {
  phase: 'training' | 'evaluation';
  /** The member's index in the population, under which its progress and its failures are reported. */
  slot: number;
  state: State;
  /** The steps to train for. Zero in an evaluation. */
  budget: number;
  device: Device;
  /** In an evaluation: what the member's training of this generation handed on. */
  carried?: unknown;
  /** The environment's options, in place of those that it was made with. */
  envOptions?: unknown;
  /** For the members' schedules. */
  progress?: Progress;
}

export interface Trained<State extends BaseState = BaseState> {
  state: State;
  metrics: Record<string, number>;
  experience?: Experience;
  carried?: unknown;
}

/** The member's loss, weights, actions or fitness turned non-finite. */
export interface Diverged {
  outcome: 'diverged';
  state: BaseState;
  cause: string;
}

export interface Failed {
  outcome: 'failed';
  error: unknown;
  /** The steps that the job had taken. */
  steps: number;
  phase: Job['phase'] | 'setting up';
  /** In a job that trains several members, the one that failed. */
  member?: { slot: number; id: number };
  /** The environment's process died, so another attempt may succeed. */
  died?: boolean;
}

/** Thrown by a job that trains several members, to say which of them failed, and after how many of its steps. */
export class MemberFailure extends Error {
  constructor(
    readonly member: { slot: number; id: number; steps: number },
    cause: unknown,
  ) {
    super(`member ${member.slot} failed`, { cause });
  }
}

export type Finished<Output> = ({ outcome: 'done'; seconds: number } & Output) | Diverged;

/** `log` is what the job has for the calling thread's files, whatever its outcome. */
export type JobResult<Output = object> = (Finished<Output> | Failed) & { log?: unknown };

/** Reports steps that a job has taken. The job awaits the result if it is a promise. */
export type Advance = (steps: number) => Promise<void> | undefined;

/** The live objects that one thread runs a run's jobs on: its algorithm, and its environments or its model. */
export interface WorkerContext<J extends Job = Job> {
  train(job: J, advance: Advance, port?: MessagePort): Promise<object>;
  evaluate(job: J, port?: MessagePort): Promise<object>;
  /** The `log` of the job that has just ended. */
  takeLog?(job: J): unknown;
  close(): Promise<void>;
}

/** All that another thread or machine needs to build a run's `WorkerContext`. */
export interface WorkerRecipe {
  /** The run's code, named by module. An error about code that can't travel names its key within one of these objects. */
  code: object[];
  /** Plain data that names no code. */
  data?: unknown;
  model?: ModelData;
}
