// Notices jobs that have stopped making progress.
import type { Control } from './control.js';

const STALL_SECONDS = 30;

export class StallWatch {
  /** For each slot whose job is running: its count of signs of life, when that last changed, and whether it was reported. */
  private readonly seen = new Map<number, { beats: number; at: number; isReported: boolean }>();

  constructor(private readonly control: Control) {}

  /** Call often. Returns a warning once for each stall. */
  check(now = performance.now()): string | undefined {
    const running = this.control.runningSlots();
    for (const slot of this.seen.keys()) if (!running.includes(slot)) this.seen.delete(slot);
    for (const slot of running) {
      const beats = this.control.beatsOf(slot);
      if (this.seen.get(slot)?.beats !== beats) this.seen.set(slot, { beats, at: now, isReported: false });
    }
    const silent = [...this.seen].filter(([, { at, isReported }]) => !isReported && now - at > 1000 * STALL_SECONDS);
    if (silent.length === 0) return undefined;
    // Jobs that wait for a stalled one fall silent at about the same time, and are part of the same stall.
    for (const entry of this.seen.values()) entry.isReported ||= now - entry.at > 500 * STALL_SECONDS;
    const members = this.membersBehind(silent.map(([slot]) => slot));
    return `${members} stalled: no progress for ${STALL_SECONDS} s. A step, a reset, a reward or an update has not returned`;
  }

  /** Names the members of these jobs, as the subject of "stalled". Of a group, it is those that the others wait for. */
  membersBehind(jobs = this.control.runningSlots()): string {
    const stepping = this.control.steppingSlots();
    const slots = stepping.length > 0 ? stepping : jobs;
    return slots.length === 0
      ? 'the run has'
      : `member${slots.length > 1 ? 's' : ''} ${slots.join(', ')} ${slots.length > 1 ? 'have' : 'has'}`;
  }
}
