import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { arch, availableParallelism, cpus, platform } from 'node:os';

/** The hardware and software that a result was measured on. */
export interface Machine {
  cpu: string;
  system: string;
  cores: number;
  gpu?: string;
  /** One core's peak arithmetic rate, in GFLOP/s. */
  peak?: number;
  /** The CPUs that samples can be pinned to; a row takes as many as it needs. Null where taskset is missing. */
  pinnable: number[] | null;
  versions: Record<string, string>;
}

/** Describes this machine. Given `python`, it also lists the versions of the peer libraries installed there. */
export function describeMachine(python?: string): Machine {
  const { version } = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));
  return {
    cpu: cpus()[0]?.model.trim() ?? 'Unknown CPU',
    system: `${platform()} ${arch()}`,
    cores: availableParallelism(),
    pinnable: pinnableCpus(),
    versions: { Finch: version, Node: process.versions.node, ...(python ? pythonVersions(python) : {}) },
  };
}

/**
 * The CPUs that this process may use. One of each physical core comes first, since two threads of a core are not two
 * cores.
 */
function pinnableCpus(): number[] | null {
  const { status, stdout } = spawnSync('taskset', ['-cp', String(process.pid)], { encoding: 'utf8' });
  if (status !== 0) return null;
  const allowed = stdout
    .slice(stdout.lastIndexOf(':') + 1)
    .split(',')
    .flatMap((range) => {
      const [first, last = first] = range.split('-').map(Number);
      return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
    });
  const physicalCores = allowed.map((cpu) => {
    const siblings = `/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`;
    return existsSync(siblings) ? readFileSync(siblings, 'utf8') : String(cpu);
  });
  const distinct = allowed.filter((_, index) => physicalCores.indexOf(physicalCores[index]) === index);
  return [...distinct, ...allowed.filter((cpu) => !distinct.includes(cpu))];
}

function pythonVersions(python: string): Record<string, string> {
  const script = [
    'import json, platform, sys',
    'from importlib.metadata import version',
    'print(json.dumps({"Python": platform.python_version()} | {name: version(name) for name in sys.argv[1:]}))',
  ].join('\n');
  const packages = [
    'torch',
    'jax',
    'optax',
    'gymnasium',
    'Box2D',
    'mpe2',
    'stable-baselines3',
    'sbx-rl',
    'agilerl',
    'transformers',
    'peft',
    'trl',
  ];
  return JSON.parse(execFileSync(python, ['-c', script, ...packages], { encoding: 'utf8' }));
}
