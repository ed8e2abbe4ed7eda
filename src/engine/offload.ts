// Moves a large program that is bound on the CPU, such as a policy on many rows or on images, to whichever device holds
// its weights at the time.
import type { Binder, BoundProgram } from './binder.js';
import type { Binding, Build, ProgramShapes } from './program.js';

/** The CPU takes about a third of a millisecond for this many multiply-adds, which is well above a GPU's round trip. */
const MIN_WORK = 2e7;

export function isWorthOffloading({ work = 0 }: ProgramShapes): boolean {
  return work >= MIN_WORK;
}

/** A run of `bound` that uses the device of the `current` binder, if that can be waited for. */
export function offloaded(bound: BoundProgram, key: string, build: Build, current: () => Binder): () => void {
  const bindings = new WeakMap<Binder, Binding>();
  return () => {
    const binder = current();
    const binding = bindings.get(binder) ?? binder.device.bindBlocking?.(binder.program(key, build), bound.arrays);
    if (!binding) return bound.run();
    bindings.set(binder, binding);
    binding.run();
    for (const [name, output] of Object.entries(binding.outputs)) bound.outputs[name].set(output);
  };
}
