// A cluster worker's threads for one run.
import type { OpenRunPool } from '../../cluster/worker-run.js';
import { Control } from '../../training/jobs/control.js';
import type { Job } from '../../training/jobs/job.js';
import { configureTensorFlow } from '../gpu/tensorflow.js';
import { findModel, type ModelName } from '../llm/model-name.js';
import { ThreadExecutor } from './threads.js';
import type { Machine } from './worker.js';

/** A run's `WorkerRecipe` as it travels to a cluster: its code and its model are given by name. */
export interface ClusterSetup {
  members: number;
  code: unknown[];
  data: unknown;
  model?: ModelName;
}

/** Each run gets threads of its own, so it imports the user's modules as they are now, and shares no state. */
export function runPoolsOn(machine: Machine): OpenRunPool {
  // libtensorflow can be configured only on the main thread, and any job may ask for it.
  configureTensorFlow();
  return async (setup, warn, signal) => {
    const { members, code, data, model: name } = setup as ClusterSetup;
    // Relative paths in a run's options, and Python's imports, then start where they do on the coordinator.
    process.chdir(machine.root);
    const recipe = { code: code as object[], data, model: name && (await findModel(name, machine.root, signal)) };
    const control = Control.create(members);
    const threads = new ThreadExecutor(
      Math.min(machine.threads, members),
      { recipe, control: control.buffer, machine },
      warn,
    );
    return {
      run(job) {
        control.report(job.slot, 0);
        return threads.run(job as Job);
      },
      stepsOf: (slot) => control.stepsOf(slot),
      close() {
        control.stop();
        return threads.close();
      },
    };
  };
}
