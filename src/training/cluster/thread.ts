import { codeFromRefs } from '../../cluster/code.js';
import { confineThread } from '../../cluster/confinement.js';
import { messageOf } from '../../core/text.js';
import type { JobRunner } from '../../executors/executor.js';
import type { Failed } from '../dispatch.js';
import type { Recipe } from '../workshop.js';
import type { Hosting } from './host.js';

async function open({ machine, code, llm, control }: Hosting): Promise<JobRunner<never, unknown>> {
  const recipe = await codeFromRefs(code, machine.root);
  if (llm) return (await import('../llm/remote.js')).openRemoteRunner(recipe, llm, control);
  return (await import('../workshop.js')).openRunner({ recipe: recipe as Recipe, control });
}

/** The entry point of a cluster worker's thread. */
export function openRunner(hosting: Hosting): JobRunner<never, unknown> {
  confineThread(hosting.machine);
  const opening = open(hosting);
  const opened = opening.catch(() => undefined);
  const failed = (cause: unknown): Failed => {
    const error = new Error(`on the worker ${hosting.machine.name}, ${messageOf(cause)}`);
    return { outcome: 'failed', error, steps: 0, doing: 'setting up' };
  };
  return {
    run: (job) => opening.then((runner) => runner.run(job), failed),
    close: async () => (await opened)?.close(),
  };
}
