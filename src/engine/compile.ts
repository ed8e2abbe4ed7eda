import type { Variable } from '@tensorflow/tfjs-core';
import { lengthOf } from '../core/arrays.js';
import { warnOnce } from '../core/warn.js';
import { eagerProgram } from './eager.js';
import type { Slot } from './encode.js';
import { errorOfStatus, kernels } from './kernels.js';
import { makePlan, type PlanWithOperands } from './plan.js';
import { type Build, callBuild, makeBinding, type Program, specsOf } from './program.js';
import type { Tensor } from './tf.js';
import { Trace } from './trace.js';
import { denseView, Unsupported } from './view.js';

function traceAndPlan(build: Build, capture: (variable: Variable) => Tensor) {
  const trace = new Trace(capture);
  const { graph } = trace;
  const slots = new Map<string, Slot>();
  return trace.run(() => {
    const { specs, updates, outputs } = callBuild(build, (name, { shape, dtype }) => {
      const buffer = graph.buffer(lengthOf(shape));
      const view = denseView(buffer, shape, dtype);
      slots.set(name, { buffer, width: dtype === 'bool' ? 1 : 4 });
      if (dtype !== 'bool') return trace.tensor(view);
      return trace.tensor(
        graph.compute({ op: 'fromBytes', kind: 0, inputs: [view], params: [buffer.size] }, shape, dtype),
      );
    });
    const values = new Map([...updates].map(([name, tensor]) => [name, trace.view(tensor)]));
    const results = [...outputs.values()].map((tensor) => trace.view(tensor));
    const planned = makePlan(graph, slots, values, results);
    const operands = new Map([...specs].map(([name, spec]) => [name, { ...spec, used: planned.used.includes(name) }]));
    return { planned, operands, outputs: specsOf(outputs) };
  });
}

/**
 * Wraps a plan as a program. This is separate from `traceAndPlan`, so that its closures do not keep the graph alive.
 */
function compiledProgram(
  shapes: Pick<Program, 'operands' | 'outputs'>,
  { plan, used, access }: PlanWithOperands,
): Program {
  const updated = used.filter((_, i) => access[i] === 'update');
  return {
    ...shapes,
    bind: (given) =>
      makeBinding(shapes, updated, given, (arrays) => {
        const run = kernels().bind(plan, arrays, access);
        return () => {
          const status = run();
          if (status) throw errorOfStatus(status);
        };
      }),
  };
}

/** Compiles a function. If it needs a kernel that has no compiled form, warns once and returns undefined. */
export function tryCompile(build: Build, capture: (variable: Variable) => Tensor): Program | undefined {
  try {
    const { planned, ...shapes } = traceAndPlan(build, capture);
    return compiledProgram(shapes, planned);
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    warnOnce(`jit can't compile ${error.message}, so a function that uses it runs eagerly, which is much slower.`);
    return undefined;
  }
}

export function throwOnVariable({ name }: Variable): never {
  throw new Error(
    `A compiled program can't close over the tf.Variable "${name}". Declare its values as an operand or, in a custom network, among its parameters().`,
  );
}

/** Traces and plans a function at once. If it needs a kernel that has no compiled form, the program runs eagerly. */
export function compile(build: Build): Program {
  return tryCompile(build, throwOnVariable) ?? eagerProgram(build);
}
