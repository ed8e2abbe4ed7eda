// A cluster worker's side of a run: on its main thread here, and on the others in thread.ts.

import type { Confinement } from '../../cluster/confinement.js';
import type { ClusterJob } from '../../cluster/protocol.js';
import type { OpenRunPool } from '../../cluster/worker-run.js';
import { configureCuda } from '../../engine/index.js';
import { ThreadExecutor } from '../../executors/threads.js';
import type { ModelData } from '../../llm/model/data.js';
import type { ModelName } from '../../node/llm/model-name.js';
import { Control } from '../control.js';

/** What a worker needs for any job of a run. */
export interface Setup {
  members: number;
  /** The recipe, with its code by name. */
  code: unknown;
  /** Only for a language model. `data` is plain data that names no code. */
  llm?: { model: ModelName; data: unknown };
}

interface Machine extends Confinement {
  name: string;
  threads: number;
}

/** What each thread is started with. */
export interface Hosting {
  machine: Machine;
  code: unknown;
  llm: { model: ModelData; data: unknown } | undefined;
  control: SharedArrayBuffer;
}

/** Each run gets threads of its own, so it imports the user's modules as they are now, and shares no state. */
export function hostsOn(machine: Machine): OpenRunPool {
  // A job may ask for it, on a thread that can't.
  configureCuda();
  return async (setup, warn, signal) => {
    const { members, code, llm: named } = setup as Setup;
    // Relative paths in a run's options, and Python's imports, then start where they do on the coordinator.
    process.chdir(machine.root);
    const llm = named && {
      model: await (await import('../../node/llm/model-name.js')).findModel(named.model, machine.root, signal),
      data: named.data,
    };
    const control = Control.create(members);
    const threads = new ThreadExecutor<ClusterJob, unknown>(
      Math.min(machine.threads, members),
      new URL('./thread.js', import.meta.url),
      { machine, code, llm, control: control.buffer } satisfies Hosting,
      warn,
    );
    return {
      run(job) {
        control.report(job.slot, 0);
        return threads.run(job);
      },
      stepsOf: (slot) => control.stepsOf(slot),
      close() {
        control.stop();
        return threads.close();
      },
    };
  };
}
