import { messageOf } from '../../../core/text.js';
import { requireAddon } from '../../addon-file.js';

/** A C function's argument: an integer, an address, or an array that stands for its own address. */
type Word = number | ArrayBufferView;

/** The exports of native/cuda/addon.c. */
export interface CudaAddon {
  open(path: Uint8Array): number;
  symbol(library: number, name: Uint8Array): number;
  call(address: number, ...args: Word[]): number;
  addressOf(array: ArrayBufferView): number;
  text(address: Word): string;
  own(release: number, handle: number): void;
  dispose(handle: number): void;
  shareMatrix(...args: Word[]): number;
}

export function cudaAddon(): CudaAddon {
  if (process.platform !== 'linux') throw new Error("it runs only on Linux, WSL included. Use device 'webgpu'");
  try {
    return requireAddon('cuda');
  } catch (cause) {
    throw new Error(`Finch's addon can't be loaded: ${messageOf(cause)}`, { cause });
  }
}

export const cString = (text: string): Uint8Array => new TextEncoder().encode(`${text}\0`);

/** Stands for a pointer through which a function returns an integer or an address. */
export const OUT = Symbol('out');

/** A shared library whose functions return a status, which is 0 for success. */
export class Library {
  private readonly handle: number;
  private readonly symbols = new Map<string, number>();

  /** Throws the loader's message if the library can't be opened. `describe` puts a status into words. */
  constructor(
    readonly addon: CudaAddon,
    readonly path: string,
    private readonly describe: (status: number, library: Library) => string = (status) => `status ${status}`,
  ) {
    this.handle = addon.open(cString(path));
  }

  address(name: string): number {
    const address = this.symbols.get(name) ?? this.addon.symbol(this.handle, cString(name));
    if (!address) throw new Error(`${this.path} has no ${name}, so it is too old`);
    this.symbols.set(name, address);
    return address;
  }

  statusOf(name: string, ...args: Word[]): number {
    return this.addon.call(this.address(name), ...args);
  }

  check(name: string, status: number): void {
    if (status !== 0) throw new Error(`CUDA failed in ${name}: ${this.describe(status, this)}`);
  }

  call(name: string, ...args: Word[]): void {
    this.check(name, this.statusOf(name, ...args));
  }

  /** Calls a function, and returns what it wrote through each `OUT`. */
  query(name: string, ...args: (Word | typeof OUT)[]): number[] {
    const outs: BigUint64Array[] = [];
    this.call(name, ...args.map((arg) => (arg === OUT ? outs[outs.push(new BigUint64Array(1)) - 1] : arg)));
    return outs.map(([value]) => Number(value));
  }

  /** Calls a function that returns a handle through its one `OUT`, and has `release` free that when the thread ends. */
  create(name: string, release: string, ...args: (Word | typeof OUT)[]): number {
    const [handle] = this.query(name, ...args);
    this.addon.own(this.address(release), handle);
    return handle;
  }
}
