// What Node provides for a run: files, the terminal, worker threads and the cluster.

import { realpathSync, statSync } from 'node:fs';
import { workerData } from 'node:worker_threads';
import type { ClusterSettings } from '../../cluster/address.js';
import { codeToRefs } from '../../cluster/code.js';
import { isRecord } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import type { WorkerRecipe } from '../../training/jobs/job.js';
import { runHost } from '../../training/setup.js';
import { prepareAddon } from '../kernels.js';
import { readCheckpoint } from './checkpoint.js';
import type { ClusterSetup } from './cluster-pool.js';
import { Outputs } from './outputs.js';

function rootOf(owner: string, { root = '.' }: ClusterSettings): string {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(root);
  throw new TypeError(`${owner}: cluster.root must be a folder, and there is none at ${root}`);
}

/** A recipe as it travels to a cluster. Throws if it holds a closure, or a module or a model outside the root. */
async function namesOf(
  owner: string,
  cluster: ClusterSettings,
  { code, data, model }: WorkerRecipe,
): Promise<Omit<ClusterSetup, 'members'>> {
  const root = rootOf(owner, cluster);
  let refs: unknown[];
  try {
    refs = code.map((part) => codeToRefs(part, root, ''));
  } catch (error) {
    throw new TypeError(`${owner}: on a cluster, ${messageOf(error)}`);
  }
  const name = model && (await (await import('../llm/model-name.js')).nameModel(owner, model, root));
  return { code: refs, data, model: name };
}

runHost.provide({
  assertCanTrain({ owner }) {
    if (!isRecord(workerData) || !('finchWorker' in workerData)) return;
    throw new Error(
      `${owner} was called inside a worker, by a module that it loaded. A module that defines an environment or an algorithm must not start training when imported`,
    );
  },
  assertPortable: namesOf,
  readCheckpoint,
  openOutputs: Outputs.open,
  async openThreads(threads, recipe, control) {
    const { ThreadExecutor } = await import('./threads.js');
    prepareAddon();
    return new ThreadExecutor(threads, { recipe, control: control.buffer });
  },
  async openCluster({ owner, pop, signal, cluster }, recipe, control) {
    const settings = cluster as ClusterSettings;
    const setup: ClusterSetup = { members: pop.length, ...(await namesOf(owner, settings, recipe)) };
    const { ClusterExecutor } = await import('../../cluster/executor.js');
    const onProgress = (slot: number, steps: number): void => control.report(slot, steps);
    return ClusterExecutor.open({ settings, setup, members: pop.length, signal, onProgress });
  },
});
