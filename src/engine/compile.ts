import type { Variable } from '@tensorflow/tfjs-core';
import { lengthOf } from '../core/arrays.js';
import { Service } from '../core/service.js';
import { warnOnce } from '../core/warn.js';
import { eagerProgram } from './eager.js';
import type { Slot } from './encode.js';
import { hostTarget } from './host-target.js';
import type { Data } from './instructions.js';
import { makeSchedule, type Schedule } from './plan.js';
import { type Build, callBuild, makeBinding, type Program, type ProgramShapes, specsOf } from './program.js';
import type { Tensor } from './tf.js';
import { Trace } from './trace.js';
import { denseView, multiplyAdds, Unsupported } from './view.js';

/** Something that runs schedules on the caller's arrays, and has finished when a run returns. */
export interface Target {
  /** The most bytes that layers keep for a backward pass. Past that, they are computed again. */
  readonly keptBytes: number;
  /** Makes a plan, which must not keep the graph alive. Its function binds an array to each slot, and gives the run. */
  plan(schedule: Schedule): (arrays: readonly Data[]) => () => void;
}

/** Where `jit` and `compile` run their functions. */
export const defaultTarget = new Service<Target>('Compiling', hostTarget);

export function throwOnVariable({ name }: Variable): never {
  throw new Error(
    `A compiled program can't close over the tf.Variable "${name}". Declare its values as an operand or, in a custom network, among its parameters().`,
  );
}

/** Throws `Unsupported` if the function needs a kernel that has no compiled form. */
export function traceSchedule(
  build: Build,
  keptBytes: number,
  capture: (variable: Variable) => Tensor = throwOnVariable,
): { schedule: Schedule; shapes: ProgramShapes } {
  const trace = new Trace(capture);
  const { graph } = trace;
  const slots = new Map<string, Slot>();
  return trace.run(() => {
    const { specs, updates, outputs } = callBuild(build, (name, { shape, dtype }, form) => {
      const buffer = graph.buffer(lengthOf(shape));
      const view = denseView(buffer, shape, dtype);
      slots.set(name, { buffer, width: dtype === 'bool' ? 1 : 4, form });
      if (dtype !== 'bool') return trace.tensor(view);
      return trace.tensor(
        graph.compute({ op: 'fromBytes', kind: 0, inputs: [view], params: [buffer.size] }, shape, dtype),
      );
    });
    const values = new Map([...updates].map(([name, tensor]) => [name, trace.view(tensor)]));
    const results = [...outputs.values()].map((tensor) => trace.view(tensor));
    const schedule = makeSchedule(graph, slots, values, results, keptBytes);
    const used = new Set(schedule.used);
    const operands = new Map([...specs].map(([name, spec]) => [name, { ...spec, used: used.has(name) }]));
    const work = schedule.steps.reduce((total, step) => total + multiplyAdds(step), 0);
    return { schedule, shapes: { operands, outputs: specsOf(outputs), work } };
  });
}

/** This is separate from `tryCompile`, so that the program's closures do not keep the graph alive. */
function programOf(shapes: ProgramShapes, updated: string[], bindSlots: ReturnType<Target['plan']>): Program {
  return { ...shapes, bind: (given) => makeBinding(shapes, updated, given, bindSlots) };
}

/** Compiles a function. If it needs a kernel that has no compiled form, warns once and returns undefined. */
export function tryCompile(
  build: Build,
  capture: (variable: Variable) => Tensor,
  target = defaultTarget.get(),
): Program | undefined {
  try {
    const { schedule, shapes } = traceSchedule(build, target.keptBytes, capture);
    const updated = schedule.used.filter((_, i) => schedule.access[i] === 'update');
    return programOf(shapes, updated, target.plan(schedule));
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    warnOnce(`jit can't compile ${error.message}, so a function that uses it runs eagerly, which is much slower.`);
    return undefined;
  }
}

/** Traces and plans a function at once. If it needs a kernel that has no compiled form, the program runs eagerly. */
export function compile(build: Build, target?: Target): Program {
  return tryCompile(build, throwOnVariable, target) ?? eagerProgram(build);
}
