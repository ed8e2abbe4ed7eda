import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { posix } from 'node:path';

function textOf(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** The cores' worth of time that this process's cgroup and those above it allow, in version 1 or 2. */
export function cgroupCores(root = '/sys/fs/cgroup', membership = textOf('/proc/self/cgroup')): number {
  let cores = Infinity;
  for (const [, controllers, own] of membership.matchAll(/^\d+:([^:]*):(\/.*)$/gm)) {
    if (controllers && !controllers.split(',').includes('cpu')) continue;
    for (let path = posix.normalize(own), isRoot = false; !isRoot; path = posix.dirname(path)) {
      const read = (name: string): string => textOf(posix.join(root, controllers && 'cpu', path, name));
      const limit = controllers ? `${read('cpu.cfs_quota_us')} ${read('cpu.cfs_period_us')}` : read('cpu.max');
      const [quota, period] = limit.trim().split(/\s+/).map(Number);
      if (quota > 0 && period > 0) cores = Math.min(cores, quota / period);
      isRoot = path === '/';
    }
  }
  return cores;
}

let quota: number | undefined;

/** How many threads can run at once. Node 20 alone would count the host's cores inside a container. */
export function usableCores(): number {
  quota ??= Math.ceil(cgroupCores());
  return Math.min(availableParallelism(), quota);
}
