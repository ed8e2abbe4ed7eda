import type { Graph } from '../graph.js';
import type { BufferRef, Step } from '../view.js';
import type { Command } from './driver.js';
import { KERNELS, type KernelName } from './kernels.js';

/** A step that is one launch. `refs` are in the order that the launch takes them. */
export interface CudaStep extends Step {
  readonly command: Command;
  readonly refs: readonly BufferRef[];
}

/** The size of a launch: its blocks, or the threads that it needs at least. */
export type Grid = { blocks: number } | { threads: number };

export function launchOf(kernel: KernelName, grid: Grid, params: readonly number[]): Command {
  return { kernel, params, blocks: 'blocks' in grid ? grid.blocks : Math.ceil(grid.threads / KERNELS[kernel]) };
}

/** Collects the launches that a schedule's steps become. An element-wise step stays as it is until chains are fused. */
export class Commands {
  readonly steps: (CudaStep | Step)[] = [];
  private readonly shared = new Map<string, BufferRef>();

  /** With `isExact`, a product with a bfloat16 matrix keeps all the bits of its other factor. */
  constructor(
    private readonly graph: Graph,
    readonly isExact: boolean,
  ) {}

  scratch(size: number): BufferRef {
    return { buffer: this.graph.buffer(size), offset: 0 };
  }

  /** Adds a launch that is part of `origin`. Whatever it writes to is among the `outputs`, even if it reads that too. */
  add(
    origin: Step,
    command: Command,
    outputs: readonly BufferRef[],
    inputs: readonly BufferRef[],
    { refs = [...outputs, ...inputs], pointwise }: Partial<Pick<CudaStep, 'refs' | 'pointwise'>> = {},
  ): void {
    const { op, kind, params } = origin;
    this.steps.push({ op, kind, params, outputs, inputs, pointwise, command, refs });
  }

  /** Scratch that `fill` computes from `sources`, unless an earlier step had it computed under the same name. */
  once(name: string, sources: readonly BufferRef[], size: number, fill: (scratch: BufferRef) => void): BufferRef {
    const known = this.find(name, sources);
    if (known) return known;
    const scratch = this.scratch(size);
    fill(scratch);
    this.shared.set(keyOf(name, sources), scratch);
    return scratch;
  }

  find(name: string, sources: readonly BufferRef[]): BufferRef | undefined {
    return this.shared.get(keyOf(name, sources));
  }
}

function keyOf(name: string, sources: readonly BufferRef[]): string {
  return [name, ...sources.flatMap(({ buffer, offset }) => [buffer.id, offset])].join();
}
