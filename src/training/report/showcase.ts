import type { BaseState } from '../../agent/member/member.js';
import { messageOf } from '../../core/text.js';
import { warn } from '../../core/warn.js';
import type { EliteRecording, RecordedPlay } from '../../tracking/report/data.js';
import { bestGeneration } from '../../tracking/report/data-encoder.js';
import type { RunState } from '../run-state.js';
import { Pace } from './pace.js';

/** How a training function shows a member at work. */
export interface Stage<State extends BaseState = BaseState> {
  /** It leaves `state` as it is, and disturbs no training that follows. */
  perform(state: State, isLast: boolean): Promise<RecordedPlay>;
  /** True if it can promise that only because no training follows. */
  lastOnly?: boolean;
  /** How long to wait for code that only the report calls, and that may hang. */
  patienceMs?: number;
}

/** Keeps two takes: of the first generation's elite, and of the latest one that there was time for. */
export class Showcase {
  /** What the page has to say about its takes. */
  remark: string | undefined;
  private first: BaseState | undefined;
  private readonly pace = new Pace(0);

  constructor(
    private stage: Stage | undefined,
    private readonly signal: AbortSignal | undefined,
    public takes: readonly EliteRecording[],
  ) {
    if (!stage) this.remark = 'There is no replay, as the environment has no render() method or render_mode.';
    else if (stage.lastOnly) this.remark = 'A live environment is recorded only when the run finishes.';
  }

  async update({ elite, history }: RunState, isLast: boolean): Promise<void> {
    if (history.length === 1) this.first = elite?.state;
    if (!elite || !(isLast || (this.pace.isDue && !this.stage?.lastOnly))) return;
    if (this.first && this.first !== elite.state) await this.record(this.first, 1, isLast);
    this.first = undefined;
    await this.record(elite.state, bestGeneration(history), isLast);
  }

  private async record(state: BaseState, generation: number, isLast: boolean): Promise<void> {
    const { stage, signal } = this;
    const known = this.takes.find((take) => take.generation === generation);
    // At the end there is time for more of an episode than there was between two generations.
    const mayGrow = isLast && known && 'replay' in known && !known.replay.whole;
    if (!stage || signal?.aborted || (known && !mayGrow)) return;
    const started = performance.now();
    let onAbort = (): void => {};
    let timer: NodeJS.Timeout | undefined;
    const interruption = new Promise<undefined>((resolve, reject) => {
      const { patienceMs } = stage;
      if (patienceMs)
        timer = setTimeout(
          () => reject(new Error(`the environment did not answer within ${patienceMs / 1000} s`)),
          patienceMs,
        );
      onAbort = () => resolve(undefined);
      signal?.addEventListener('abort', onAbort);
    });
    try {
      const shown = await Promise.race([stage.perform(state, isLast), interruption]);
      if (!shown || signal?.aborted) return;
      this.takes = [...this.takes.filter((take) => take !== known).slice(0, 1), { generation, id: state.id, ...shown }];
      this.remark = undefined;
      this.pace.spent(performance.now() - started);
    } catch (error) {
      // The message stays out of the page, as it may quote a password.
      warn(`the report cannot show the elite at work: ${messageOf(error)}`);
      this.remark = 'Recording the elite failed. The run printed the cause.';
      this.stage = undefined;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', onAbort);
    }
  }
}
