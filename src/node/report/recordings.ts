import type { Agent } from '../../agent/agent.js';
import type { BaseState } from '../../agent/member/member.js';
import type { MemberState } from '../../agent/member/state.js';
import { untilAborted } from '../../core/promise.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { VectorEnv } from '../../env/vector-env.js';
import { settlesWithin } from '../../executors/executor.js';
import type { EliteRecording, RecordedPlay } from '../../tracking/report/data.js';
import { bestGeneration } from '../../tracking/report/data-encoder.js';
import type { RecordingSource } from '../../training/loop/contracts.js';
import type { RunState } from '../../training/loop/run-state.js';
import type { RunSpec } from '../../training/spec/spec.js';
import { recordEpisode } from './record-episode.js';
import { Throttle } from './throttle.js';

/** How long the recording of an episode may take: between two generations, and after the last. */
const [BETWEEN_MS, FINAL_MS] = [2000, 10_000];
/** How long to wait for an environment's `render`, which only the report calls, and which may hang. */
const TIMEOUT_MS = 60_000;

/** Keeps two recordings: of the first generation's elite, and of the latest one that there was time for. */
export class Recordings {
  /** What the page says about why recordings are missing or old. */
  remark: string | undefined;
  private source: Exclude<RecordingSource, { none: string }> | undefined;
  /** A live environment has no copy to record on, so it is recorded only when no training follows. */
  private readonly onlyAtEnd: boolean;
  private firstElite: BaseState | undefined;
  private readonly throttle = new Throttle(0);

  constructor(
    private readonly spec: RunSpec,
    source: RecordingSource,
    private signal: AbortSignal,
    public list: readonly EliteRecording[],
  ) {
    this.onlyAtEnd = 'env' in source && !source.env.duplicate;
    this.source = 'none' in source || ('env' in source && !source.env.render) ? undefined : source;
    if ('none' in source) this.remark = `There is no replay, as ${source.none}.`;
    else if (!this.source)
      this.remark = 'There is no replay, as the environment has no render() method or render_mode.';
    else if (this.onlyAtEnd) this.remark = 'A live environment is recorded only when the run finishes.';
  }

  async update({ elite, history, seed }: RunState, isLast: boolean): Promise<void> {
    if (history.length === 1) this.firstElite = elite?.state;
    if (!elite || !(isLast || (this.throttle.isDue && !this.onlyAtEnd))) return;
    if (this.firstElite && this.firstElite !== elite.state) await this.record(this.firstElite, 1, seed, isLast);
    this.firstElite = undefined;
    await this.record(elite.state, bestGeneration(history), seed, isLast, history.at(-1)?.envOptions);
  }

  /** Records the elite of a run whose time is up, and whose signal has therefore fired. */
  updateAfterTimeLimit(run: RunState): Promise<void> {
    this.signal = new AbortController().signal;
    return this.update(run, true);
  }

  private async record(
    state: BaseState,
    generation: number,
    seed: number,
    isLast: boolean,
    envOptions?: object,
  ): Promise<void> {
    const { source, signal } = this;
    const options = source && 'env' in source && source.followsCurriculum ? envOptions : undefined;
    const known = this.list.find((recording) => recording.generation === generation);
    // At the end there is time for more of an episode than there was between two generations, and the task may be a later one.
    const mayGrow = isLast && known && 'replay' in known && (!known.replay.whole || options);
    if (!source || signal.aborted || (known && !mayGrow)) return;
    const started = performance.now();
    try {
      const work =
        'env' in source
          ? this.playEpisode(source.env, state as MemberState, seed, isLast, options)
          : source.sampleAnswers(state).then((samples) => ({ samples }));
      const waiting = untilAborted<RecordedPlay>(work, signal);
      if ('env' in source && !(await settlesWithin(TIMEOUT_MS, waiting)))
        throw new Error(`the environment did not answer within ${TIMEOUT_MS / 1000} s`);
      const play = await waiting;
      if (!play || signal.aborted) return;
      this.list = [...this.list.filter((other) => other !== known).slice(0, 1), { generation, id: state.id, ...play }];
      this.remark = undefined;
      this.throttle.spent(performance.now() - started);
    } catch (error) {
      // The message stays out of the page, as it may quote a password.
      warn(`the report cannot show the elite at work: ${messageOf(error)}`);
      this.remark = 'Recording the elite failed. The run printed the cause.';
      this.source = undefined;
    }
  }

  private async playEpisode(
    env: VectorEnv,
    state: MemberState,
    seed: number,
    isLast: boolean,
    options: unknown,
  ): Promise<RecordedPlay> {
    const { pop, evalSteps, selfPlay } = this.spec;
    const settings = { seed, evalSteps, selfPlay, signal: this.signal, milliseconds: isLast ? FINAL_MS : BETWEEN_MS };
    const copy = await env.duplicate?.(1, options);
    try {
      return { replay: await recordEpisode((pop[0] as Agent).copy(state), copy ?? env, settings) };
    } finally {
      await copy?.close();
    }
  }
}
