import type { Data, Kernels } from '../engine/instructions.js';
import { requireAddon } from './addon-file.js';

/** The exports of native/addon.c. */
export interface Addon {
  check(code: Int32Array): number;
  bind(table: Int32Array, code: Int32Array, arrays: readonly Data[]): void;
  run(table: Int32Array): number | undefined;
  gatherRows: Kernels['gatherRows'];
  misalignment(array: Data): number;
  instructionSets(): string[];
  use(index: number): void;
  setThreads(count: number): number;
}

/** Throws if the addon is absent and can't be built. */
export const loadAddon = (): Addon => requireAddon('finch');

export function nativeKernels(addon: Addon, wanted: string | undefined): Kernels {
  const available = addon.instructionSets();
  const instructions = wanted || available[0];
  if (!available.includes(instructions)) {
    throw new Error(`FINCH_INSTRUCTIONS is "${wanted}", but this processor has only: ${available.join(', ')}.`);
  }
  addon.use(available.indexOf(instructions));
  const { run } = addon;
  return {
    build: 'native',
    instructions,
    check: addon.check,
    gatherRows: addon.gatherRows,
    misalignment: addon.misalignment,
    setThreads: addon.setThreads,
    bind(plan, arrays) {
      // The table holds raw addresses: the plan's, and one per slot. `bound` keeps their arrays alive as long as the
      // table.
      const bound = { table: new Int32Array(2 * (arrays.length + 3)), plan, slots: [plan.constants, ...arrays] };
      addon.bind(bound.table, plan.code, bound.slots);
      return () => run(bound.table);
    },
  };
}
