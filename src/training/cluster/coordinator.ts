// The coordinator's side of a run on a cluster.
import { realpathSync, statSync } from 'node:fs';
import type { ClusterSettings } from '../../cluster/address.js';
import { codeToRefs } from '../../cluster/code.js';
import type { ClusterJob } from '../../cluster/protocol.js';
import { messageOf } from '../../core/text.js';
import type { Executor } from '../../executors/executor.js';
import type { Control } from '../control.js';
import type { Setup } from './host.js';

export interface ClusterPlacement {
  cluster: ClusterSettings;
  members: number;
  control: Control;
  signal: AbortSignal | undefined;
}

export function rootOf(owner: string, { root = '.' }: ClusterSettings): string {
  if (statSync(root, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(root);
  throw new TypeError(`${owner}: cluster.root must be a folder, and there is none at ${root}`);
}

/** `code` as it travels. Throws if it holds a closure, or a module outside the root. */
export function portable(owner: string, root: string, code: object): unknown {
  try {
    return codeToRefs(code, root, '');
  } catch (error) {
    throw new TypeError(`${owner}: on a cluster, ${messageOf(error)}`);
  }
}

export async function openCluster<Job extends ClusterJob, Result>(
  { cluster, members, control, signal }: ClusterPlacement,
  run: Omit<Setup, 'members'>,
): Promise<Executor<Job, Result>> {
  const { ClusterExecutor } = await import('../../cluster/executor.js');
  const onProgress = (slot: number, steps: number): void => control.report(slot, steps);
  return ClusterExecutor.open({ settings: cluster, setup: { ...run, members }, members, signal, onProgress });
}
