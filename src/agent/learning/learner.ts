import { identify } from '../../core/identity.js';
import { Random } from '../../core/random.js';
import { warnOnce } from '../../core/warn.js';
import {
  Binder,
  BoundedCache,
  type Device,
  type DeviceMemory,
  type KernelTrace,
  type Operands,
  openMemory,
  type Program,
  recordKernels,
  type Tensor,
} from '../../engine/index.js';
import { leavesOf, type Space } from '../../env/spaces.js';
import { type PlacedAgent, placedAgentsOf, STATUS } from '../../env/team.js';
import { advanceAdam } from '../../nn/adam.js';
import type { CustomNetwork } from '../../nn/custom.js';
import { isImage, type Stacking } from '../../nn/images.js';
import type { Definition } from '../algorithm/definition.js';
import { fixedValues } from '../algorithm/hyperparameters.js';
import { addObservations, type Tracked, writeScaling } from '../member/normalizers.js';
import { type MemberState, spacesOf } from '../member/state.js';
import { type Structure, Tracer } from '../tracing/tracer.js';

/** A compiled function, bound to one member. Write `data`, call `run`, read `outputs`. */
export interface Routine {
  /** The inputs that the function really uses. */
  readonly data: Readonly<Record<string, Float32Array | undefined>>;
  readonly outputs: Readonly<Record<string, Float32Array>>;
  /** Of the outputs. */
  readonly shapes: Readonly<Record<string, readonly number[]>>;
  /** What it carries from call to call within an episode, each with a row per observation. */
  readonly carried: Readonly<Record<string, Float32Array>>;
  /** Those whose weights it reads. */
  readonly networks: readonly string[];
  run(): void;
}

const PROGRAMS_PER_ALGORITHM = 96;
const ROUTINES_PER_MEMBER = 16;
const programs = new WeakMap<Definition, BoundedCache<Program>>();

// Rounding to float32 must not give 0 or 1, whose logarithms a sampler may take.
const OPEN_INTERVAL = 2 ** -24;

type Trace = (operands: Operands) => Record<string, Tensor>;

/** Apart, since a cached program may hold on to it, and must not hold on to a member. */
function traceOf(structure: Structure, build: (graph: Tracer) => Record<string, Tensor>): Trace {
  return (operands) => build(new Tracer(structure, operands));
}

function programCacheOf(definition: Definition): BoundedCache<Program> {
  const cache = programs.get(definition) ?? new BoundedCache(PROGRAMS_PER_ALGORITHM);
  programs.set(definition, cache);
  return cache;
}

export function splitOperand(operand: string): [source: string, name: string] {
  const slash = operand.indexOf('/');
  return [operand.slice(0, slash), operand.slice(slash + 1)];
}

/** All the elements of a space that starts at `first`, but for those of images. */
function trackedElements(space: Space, first: number, images: Stacking | undefined): number[] {
  let end = first;
  return leavesOf(space).flatMap((leaf) => {
    const { size } = leaf;
    end += size;
    return images && isImage(leaf, images) ? [] : Array.from({ length: size }, (_, i) => end - size + i);
  });
}

/** Runs an algorithm's functions on one member's state, which it updates in place. */
export class Learner {
  readonly observationSpace: Space;
  readonly actionSpace: Space;
  readonly random: Random;
  readonly team: PlacedAgent[] | undefined;
  readonly isRecurrent: boolean;
  /** Acting and computing values always run on the CPU. */
  private readonly cpuBinder: Binder;
  /** Where updates run: `cpuBinder`, or a device's binder during `onDevice`. */
  private updateBinder: Binder;
  private deviceRoutines = new BoundedCache<Routine>(ROUTINES_PER_MEMBER);
  private readonly tracked: Tracked[];
  private readonly structure: Structure;
  private readonly signature: string;
  private readonly routines = new BoundedCache<Routine>(ROUTINES_PER_MEMBER);
  private readonly scaling: Record<string, Float32Array>;

  constructor(
    readonly definition: Definition,
    private readonly member: MemberState,
    custom?: CustomNetwork,
  ) {
    this.cpuBinder = new Binder(programCacheOf(definition));
    this.updateBinder = this.cpuBinder;
    const spaces = spacesOf(member);
    this.observationSpace = spaces.observationSpace;
    this.actionSpace = spaces.actionSpace;
    this.random = new Random(member.random);
    const architectures = Object.fromEntries(
      Object.entries(member.networks).map(([name, { architecture }]) => [name, architecture]),
    );
    const fixed = fixedValues(definition.hyperparameters, member.hp);
    const images = member.net.cnn && { stacked: member.net.stacked };
    this.team = definition.multiAgent ? placedAgentsOf(spaces) : undefined;
    this.isRecurrent = Object.values(architectures).some(({ encoder }) => encoder?.lstm);
    this.structure = { definition, ...spaces, architectures, fixed, images, custom, team: this.team };
    const code = custom && identify(custom);
    this.signature = JSON.stringify([member.observationSpace, member.actionSpace, architectures, fixed, images, code]);
    this.tracked = this.team?.map(({ observationSpace, at }, index) => ({
      elements: trackedElements(observationSpace, at.observation, images),
      agent: { index, actingAt: at.status + STATUS.acting },
    })) ?? [{ elements: trackedElements(spaces.observationSpace, 0, images) }];
    const size = member.observationStats?.mean.length ?? 0;
    this.scaling = { mean: new Float32Array(size), scale: new Float32Array(size) };
    this.rescale();
  }

  /** The member as it is now. Not a copy. */
  get state(): MemberState {
    this.member.random = this.random.getState();
    return this.member;
  }

  /** The device on which updates run during `onDevice`. Undefined for the CPU. */
  get device(): DeviceMemory | undefined {
    return this.updateBinder.device;
  }

  get rewardStats(): MemberState['rewardStats'] {
    return this.member.rewardStats;
  }

  /** A numeric hyperparameter. */
  setting(name: string): number {
    return this.member.hp[name] as number;
  }

  /** Passes on the algorithm's warning about its logged values, if it has one. */
  diagnose(metrics: Readonly<Record<string, number>>): void {
    const warning = this.definition.diagnose?.(metrics, this.member.hp);
    if (warning) warnOnce(warning);
  }

  /** Adds observations to the normaliser, if there is one. */
  observe(observations: Float32Array): void {
    const stats = this.member.observationStats;
    if (!stats) return;
    for (const part of this.tracked) addObservations(stats, observations, part);
    this.rescale();
  }

  /** Compiles `build` unless a member of the same structure did so. `key` must name all else that `build` depends on. */
  routine(key: string, build: (graph: Tracer) => Record<string, Tensor>): Routine {
    return this.routines.get(key, () => this.ownRoutine(key, build));
  }

  /** Like `routine`, but with arrays that no other caller has. */
  ownRoutine(key: string, build: (graph: Tracer) => Record<string, Tensor>): Routine {
    return this.bind(key, build, this.cpuBinder);
  }

  /** Like `routine`, but on the device if there is one. Its outputs and its changes then arrive with `settle`. */
  updateRoutine(key: string, build: (graph: Tracer) => Record<string, Tensor>): Routine {
    return this.device
      ? this.deviceRoutines.get(key, () => this.bind(key, build, this.updateBinder))
      : this.routine(key, build);
  }

  /** The kernels that `build` calls, with the member's weights, normaliser and hyperparameters as constants. */
  record(build: (graph: Tracer) => Record<string, Tensor>): KernelTrace {
    return recordKernels(traceOf(this.structure, build), (operand) => {
      const [source, name] = splitOperand(operand);
      if (source === 'weights' || source === 'target') return this.member.networks[name][source];
      if (source === 'hp') return Float32Array.of(this.setting(name));
      return source === 'scaling' ? this.scaling[name] : undefined;
    });
  }

  /** Runs `work` with the member's networks on a device, and brings them back. */
  async onDevice<T>(name: Device, work: () => T | Promise<T>): Promise<T> {
    if (this.device) throw new Error('This agent is still learning on a GPU. Await each call of learn()');
    if (name === 'cpu') return work();
    const device = await openMemory(name);
    if (this.device) return this.onDevice(name, work);
    this.updateBinder = new Binder(programCacheOf(this.definition), device);
    try {
      const result = await work();
      const networks = Object.values(this.member.networks);
      await this.updateBinder.sync(networks.flatMap(({ weights, m, v, target }) => [weights, m, v, target ?? weights]));
      return result;
    } finally {
      device?.close();
      this.updateBinder = this.cpuBinder;
      this.deviceRoutines = new BoundedCache(ROUTINES_PER_MEMBER);
    }
  }

  /** Calls back when the outputs of the updates so far can be read. See `Binder.onSync`. */
  onSync(callback: () => void): void {
    this.updateBinder.onSync(callback);
  }

  /** On a device: reads back the outputs of the updates so far, and the weights of some networks, by default all. */
  sync(networks: readonly string[] = Object.keys(this.member.networks)): Promise<void> | undefined {
    return this.updateBinder.sync(networks.map((name) => this.member.networks[name].weights));
  }

  private rescale(): void {
    const { member, scaling, tracked } = this;
    if (!member.observationStats) return;
    for (const { elements } of tracked) writeScaling(member.observationStats, scaling.mean, scaling.scale, elements);
  }

  /** The member's own array for an operand, if it is a network's parameters, Adam's moments or the normaliser's. */
  private memberArray(operand: string): Float32Array | undefined {
    const [source, name] = splitOperand(operand);
    if (source === 'scaling') return this.scaling[name];
    if (source !== 'weights' && source !== 'm' && source !== 'v' && source !== 'target') return undefined;
    const array = this.member.networks[name][source];
    if (!array)
      throw new TypeError(`${this.definition.name}: the network "${name}" has no target. Give it target: true`);
    return array;
  }

  private bind(key: string, build: (graph: Tracer) => Record<string, Tensor>, binder: Binder): Routine {
    const { member, random, structure } = this;
    const { program, inputs, outputs, run } = binder.bind(
      `${key} ${this.signature}`,
      traceOf(structure, build),
      (operand, { used }) => (used ? this.memberArray(operand) : undefined),
    );
    const networks: string[] = [];
    const data: Record<string, Float32Array> = {};
    const carried: Record<string, Float32Array> = {};
    const before: (() => void)[] = [];
    for (const [operand, { used }] of program.operands) {
      if (!used) continue;
      const [source, name] = splitOperand(operand);
      const array = inputs[operand] as Float32Array;
      if (source === 'weights') networks.push(name);
      else if (source === 'data') data[name] = array;
      else if (source === 'episode') carried[name] = array;
      else if (source === 'hp') array[0] = this.setting(name);
      else if (source === 'correction1') {
        const correction2 = inputs[`correction2/${name}`] as Float32Array;
        before.push(() => advanceAdam(member.networks[name], array, correction2));
      } else if (source === 'normal') {
        before.push(() => {
          for (let i = 0; i < array.length; i++) array[i] = random.normal();
        });
      } else if (source === 'uniform') {
        before.push(() => {
          for (let i = 0; i < array.length; i++) array[i] = random.uniform(OPEN_INTERVAL, 1 - OPEN_INTERVAL);
        });
      }
    }
    return {
      data,
      carried,
      networks,
      outputs: outputs as Record<string, Float32Array>,
      shapes: Object.fromEntries([...program.outputs].map(([name, { shape }]) => [name, shape])),
      run() {
        for (let i = 0; i < before.length; i++) before[i]();
        run();
      },
    };
  }
}
