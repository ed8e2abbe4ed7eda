import { identify } from '../../core/identity.js';
import { Random } from '../../core/random.js';
import { warnOnce } from '../../core/warn.js';
import {
  Binder,
  BoundedCache,
  type ComputeDevice,
  type Device,
  isWorthOffloading,
  type KernelTrace,
  type Operands,
  offloaded,
  openDevice,
  type ProgramShapes,
  recordKernels,
  type Tensor,
} from '../../engine/index.js';
import { leavesOf, type Space } from '../../env/spaces.js';
import { type PlacedAgent, placedAgentsOf, STATUS } from '../../env/team.js';
import { advanceAdam } from '../../nn/adam.js';
import type { CustomNetwork } from '../../nn/custom.js';
import { isImage, type Stacking } from '../../nn/images.js';
import type { Architecture } from '../../nn/mlp.js';
import type { Definition } from '../algorithm/definition.js';
import { fixedValues } from '../algorithm/hyperparameters.js';
import { addObservations, type TrackedElements, writeScaling } from '../member/normalizers.js';
import { anchorWeight, holdsNormalizer, type MemberState, spacesOf, warmUpFactor } from '../member/state.js';
import { type MemberStructure, Tracer } from '../tracing/tracer.js';

/** A compiled function, bound to one member. Write `data`, call `run`, read `outputs`. */
export interface MemberProgram {
  /** The inputs that the caller writes. An input that the function never uses is left out. */
  readonly data: Readonly<Record<string, Float32Array | undefined>>;
  readonly outputs: Readonly<Record<string, Float32Array>>;
  /** The shape of each output. */
  readonly shapes: Readonly<Record<string, readonly number[]>>;
  /** The state that is kept from call to call within an episode. Each array has a row per observation. */
  readonly episodeState: Readonly<Record<string, Float32Array>>;
  /** The names of the networks whose weights the function reads from the member's arrays, and not on a device. */
  readonly networks: readonly string[];
  run(): void;
}

const PROGRAMS_PER_ALGORITHM = 96;
const PROGRAMS_PER_MEMBER = 16;
const programCaches = new WeakMap<Definition, BoundedCache<ProgramShapes>>();

// Uniform noise stays this far from 0 and 1. A sampler may take logarithms, so rounding to float32 must not reach
// either.
const UNIFORM_MARGIN = 2 ** -24;

type Trace = (operands: Operands) => Record<string, Tensor>;

/**
 * The closure is made outside `Learner` because a cached program may keep it alive, and must not keep a member alive.
 */
function traceOf(structure: MemberStructure, build: (tracer: Tracer) => Record<string, Tensor>): Trace {
  return (operands) => build(new Tracer(structure, operands));
}

function programCacheOf(definition: Definition): BoundedCache<ProgramShapes> {
  const cache = programCaches.get(definition) ?? new BoundedCache(PROGRAMS_PER_ALGORITHM);
  programCaches.set(definition, cache);
  return cache;
}

function architecturesOf(networks: Record<string, { architecture: Architecture }>): Record<string, Architecture> {
  return Object.fromEntries(Object.entries(networks).map(([name, { architecture }]) => [name, architecture]));
}

export function splitOperand(operand: string): [source: string, name: string] {
  const slash = operand.indexOf('/');
  return [operand.slice(0, slash), operand.slice(slash + 1)];
}

/** The indices of a space's elements in a flat observation, where the space starts at `first`. Images are left out. */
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
  /** Acting and computing values run on the CPU, unless they are large enough to be worth a wait for the device. */
  private readonly cpuBinder: Binder;
  /** Where updates run: `cpuBinder`, or a device's binder during `onDevice`. */
  private updateBinder: Binder;
  private updatePrograms = new BoundedCache<MemberProgram>(PROGRAMS_PER_MEMBER);
  private readonly tracked: TrackedElements[];
  private readonly structure: MemberStructure;
  private readonly signature: string;
  private readonly programs = new BoundedCache<MemberProgram>(PROGRAMS_PER_MEMBER);
  /** The inputs that hold each numeric hyperparameter, which all the member's programs share. */
  private readonly hpInputs: Record<string, Float32Array> = {};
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
    const architectures = architecturesOf(member.networks);
    const fixed = fixedValues(definition.hyperparameters, member.hp);
    const images = member.net.cnn && { stacked: member.net.stacked };
    this.team = definition.multiAgent ? placedAgentsOf(spaces) : undefined;
    this.isRecurrent = Object.values(architectures).some(({ encoder }) => encoder?.lstm);
    const { networks: warmingUp, anchors: given } = member.warmUp ?? {};
    const anchors = given && architecturesOf(given);
    this.structure = {
      definition,
      ...spaces,
      architectures,
      fixed,
      images,
      custom,
      team: this.team,
      warmingUp,
      anchors,
    };
    const code = custom && identify(custom);
    this.signature = JSON.stringify([
      member.observationSpace,
      member.actionSpace,
      architectures,
      fixed,
      images,
      code,
      warmingUp,
      anchors,
    ]);
    this.tracked = this.team?.map(({ observationSpace, at }, index) => ({
      elements: trackedElements(observationSpace, at.observation, images),
      agent: { index, actingAt: at.status + STATUS.acting },
    })) ?? [{ elements: trackedElements(spaces.observationSpace, 0, images) }];
    const size = member.observationStats?.mean.length ?? 0;
    this.scaling = { mean: new Float32Array(size), scale: new Float32Array(size) };
    this.rescale();
  }

  /** The member's current state, not a copy. */
  get state(): MemberState {
    this.member.random = this.random.getState();
    return this.member;
  }

  /** The device on which updates run: the CPU, except during `onDevice`. */
  get device(): ComputeDevice {
    return this.updateBinder.device;
  }

  get rewardStats(): MemberState['rewardStats'] {
    return this.member.rewardStats;
  }

  /** The value of a numeric hyperparameter. */
  numericHp(name: string): number {
    return this.member.hp[name] as number;
  }

  /** Changes a numeric hyperparameter, in the programs that are already bound too. */
  setNumericHp(name: string, value: number): void {
    this.member.hp[name] = value;
    this.hpInputs[name]?.fill(value);
  }

  /** Shows logged values to the algorithm's `diagnose`, and prints any warning that it returns. */
  diagnose(metrics: Readonly<Record<string, number>>): void {
    const warning = this.definition.diagnose?.(metrics, this.member.hp);
    if (warning) warnOnce(warning);
  }

  /** Adds observations to the normaliser, if there is one. It stays as it is while a given policy depends on it. */
  observe(observations: Float32Array): void {
    const stats = this.member.observationStats;
    if (!stats || holdsNormalizer(this.member)) return;
    for (const part of this.tracked) addObservations(stats, observations, part);
    this.rescale();
  }

  /**
   * Compiles `build` unless a member of the same structure did so. `key` must name all else that `build` depends on.
   */
  program(key: string, build: (tracer: Tracer) => Record<string, Tensor>): MemberProgram {
    return this.programs.get(key, () => this.unsharedProgram(key, build));
  }

  /** Like `program`, but each call binds new inputs and outputs, which no other caller shares. */
  unsharedProgram(key: string, build: (tracer: Tracer) => Record<string, Tensor>): MemberProgram {
    return this.bind(key, build, this.cpuBinder, true);
  }

  /** Like `program`, but on the learner's device. The outputs and the new weights arrive with `sync`. */
  updateProgram(key: string, build: (tracer: Tracer) => Record<string, Tensor>): MemberProgram {
    return this.updatePrograms.get(key, () => this.bind(key, build, this.updateBinder));
  }

  /** Records the kernels that `build` calls, with the member's weights, normaliser and hyperparameters as constants. */
  record(build: (tracer: Tracer) => Record<string, Tensor>): KernelTrace {
    return recordKernels(traceOf(this.structure, build), (operand) => {
      const [source, name] = splitOperand(operand);
      if (source === 'weights' || source === 'target') return this.member.networks[name][source];
      if (source === 'hp') return Float32Array.of(this.numericHp(name));
      return source === 'scaling' ? this.scaling[name] : undefined;
    });
  }

  /** Runs `work` with updates on the named device, and then reads the networks and Adam's moments back. */
  async onDevice<T>(name: Device, work: () => T | Promise<T>): Promise<T> {
    if (this.updateBinder !== this.cpuBinder)
      throw new Error('This agent is still learning on a GPU. Await each call of learn()');
    if (name === 'cpu') return work();
    const device = await openDevice(name);
    if (this.updateBinder !== this.cpuBinder) return this.onDevice(name, work);
    const onCpu = this.updatePrograms;
    this.updateBinder = new Binder(programCacheOf(this.definition), device);
    this.updatePrograms = new BoundedCache(PROGRAMS_PER_MEMBER);
    try {
      const result = await work();
      const networks = Object.values(this.member.networks);
      await device.sync(networks.flatMap(({ weights, m, v, target }) => [weights, m, v, target ?? weights]));
      return result;
    } finally {
      this.updateBinder = this.cpuBinder;
      this.updatePrograms = onCpu;
      device.close();
    }
  }

  /** Calls back when the outputs of the updates so far can be read. */
  onSync(callback: () => void): void {
    this.device.onSync(callback);
  }

  /** Reads back the outputs of the updates so far, and the weights of some networks, by default all. */
  sync(networks: readonly string[] = Object.keys(this.member.networks)): Promise<void> | undefined {
    return this.device.sync(networks.map((name) => this.member.networks[name].weights));
  }

  private rescale(): void {
    const { member, scaling, tracked } = this;
    if (!member.observationStats) return;
    for (const { elements } of tracked) writeScaling(member.observationStats, scaling.mean, scaling.scale, elements);
  }

  /** The member's own array for an operand, if it is a network's parameters, Adam's moments, a hyperparameter or the normaliser's. */
  private memberArray(operand: string): Float32Array | undefined {
    const [source, name] = splitOperand(operand);
    if (source === 'scaling') return this.scaling[name];
    if (source === 'anchor') return this.member.warmUp?.anchors?.[name].weights;
    if (source === 'hp') {
      this.hpInputs[name] ??= new Float32Array(1);
      return this.hpInputs[name];
    }
    if (source !== 'weights' && source !== 'm' && source !== 'v' && source !== 'target') return undefined;
    const array = this.member.networks[name][source];
    if (!array)
      throw new TypeError(`${this.definition.name}: the network "${name}" has no target. Give it target: true`);
    return array;
  }

  private bind(
    key: string,
    build: (tracer: Tracer) => Record<string, Tensor>,
    binder: Binder,
    mayOffload = false,
  ): MemberProgram {
    const { member, random, structure } = this;
    const traced = [`${key} ${this.signature}`, traceOf(structure, build)] as const;
    const bound = binder.bind(...traced, (operand, { used }) => (used ? this.memberArray(operand) : undefined));
    const { program, inputs, outputs } = bound;
    const offloads = mayOffload && isWorthOffloading(program);
    const run = offloads ? offloaded(bound, ...traced, () => this.updateBinder) : bound.run;
    const current = (): ComputeDevice => this.device;
    const networks: string[] = [];
    const data: Record<string, Float32Array> = {};
    const episodeState: Record<string, Float32Array> = {};
    const beforeRun: (() => void)[] = [];
    for (const [operand, { used }] of program.operands) {
      if (!used) continue;
      const [source, name] = splitOperand(operand);
      const array = inputs[operand] as Float32Array;
      if (source === 'weights') networks.push(name);
      else if (source === 'data') data[name] = array;
      else if (source === 'episode') episodeState[name] = array;
      else if (source === 'hp') array[0] = this.numericHp(name);
      else if (source === 'correction1') {
        const correction2 = inputs[`correction2/${name}`] as Float32Array;
        beforeRun.push(() => advanceAdam(member.networks[name], array, correction2));
      } else if (source === 'warmUp') {
        beforeRun.push(() => array.fill(warmUpFactor(member, name)));
      } else if (source === 'anchorWeight') {
        beforeRun.push(() => array.fill(anchorWeight(member)));
      } else if (source === 'normal') {
        beforeRun.push(() => {
          for (let i = 0; i < array.length; i++) array[i] = random.normal();
        });
      } else if (source === 'uniform') {
        beforeRun.push(() => {
          for (let i = 0; i < array.length; i++) array[i] = random.uniform(UNIFORM_MARGIN, 1 - UNIFORM_MARGIN);
        });
      }
    }
    return {
      data,
      episodeState,
      get networks() {
        return offloads && current().bindBlocking ? [] : networks;
      },
      outputs: outputs as Record<string, Float32Array>,
      shapes: Object.fromEntries([...program.outputs].map(([name, { shape }]) => [name, shape])),
      run() {
        for (let i = 0; i < beforeRun.length; i++) beforeRun[i]();
        run();
      },
    };
  }
}
