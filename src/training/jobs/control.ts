import { sharedMemory } from '../../core/arrays.js';
import { platform } from '../../core/platform.js';

/** Thrown inside a job that was told to stop. */
class Stopped extends Error {}

/** How long a job may keep its thread's event loop waiting. */
const YIELD_MS = 30;
/** A slot's cells. A beat is any sign of life. Only a member of a group is marked as stepping. */
const [STEPS, RUNNING, BEATS, STEPPING] = [0, 1, 2, 3];

/** The memory that a run shares with its jobs: a stop flag, and for each slot its progress and whether its job runs. */
export class Control {
  private readonly cells: Int32Array;
  /** The slot of this thread's latest job. */
  private slot = 0;
  private lastYield = performance.now();

  constructor(readonly buffer: ArrayBufferLike) {
    this.cells = new Int32Array(buffer);
  }

  static create(slots: number): Control {
    // Each slot has a cache line of its own, since threads write their progress on every step.
    return new Control(sharedMemory(64 * (slots + 1)));
  }

  stop(): void {
    Atomics.store(this.cells, 0, 1);
  }

  report(slot: number, steps: number): void {
    this.cells[16 * (slot + 1) + STEPS] = steps;
  }

  stepsOf(slot: number): number {
    return this.cells[16 * (slot + 1) + STEPS];
  }

  setRunning(slot: number, running: boolean): void {
    this.slot = slot;
    this.cells[16 * (slot + 1) + RUNNING] = Number(running);
    this.cells[16 * (slot + 1) + BEATS]++;
  }

  /** Marks whether a member of a group is collecting steps, and so not waiting for the others. */
  setStepping(slot: number, stepping: boolean): void {
    this.cells[16 * (slot + 1) + STEPPING] = Number(stepping);
  }

  runningSlots(): number[] {
    return this.slotsWith(RUNNING);
  }

  steppingSlots(): number[] {
    return this.slotsWith(STEPPING);
  }

  beatsOf(slot: number): number {
    return this.cells[16 * (slot + 1) + BEATS];
  }

  /** The steps that all slots have reported since `clear`. */
  get steps(): number {
    return this.total(STEPS);
  }

  get running(): number {
    return this.total(RUNNING);
  }

  clear(): void {
    this.cells.fill(0, 1);
  }

  /** Call often in a job. Throws if the run has stopped, and now and then gives signals and timers their turn. */
  yieldOrStop(): Promise<void> | undefined {
    if (Atomics.load(this.cells, 0)) throw new Stopped('the run was stopped');
    const now = performance.now();
    if (now - this.lastYield < YIELD_MS) return undefined;
    this.lastYield = now;
    this.cells[16 * (this.slot + 1) + BEATS]++;
    return platform.get().nextTurn();
  }

  private slotsWith(cell: number): number[] {
    return [...Array(this.cells.length / 16 - 1).keys()].filter((slot) => this.cells[16 * (slot + 1) + cell]);
  }

  private total(cell: number): number {
    let total = 0;
    for (let i = 16 + cell; i < this.cells.length; i += 16) total += this.cells[i];
    return total;
  }
}
