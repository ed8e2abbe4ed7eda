import { showBytes } from '../../core/text.js';
import type { Driver } from './driver.js';

function outOfMemory(driver: Driver, what: string, bytes: number): RangeError {
  const { free, total } = driver.memory();
  return new RangeError(
    `The GPU is out of memory: ${what} needs ${showBytes(bytes)}, and ${showBytes(free)} of its ${showBytes(total)} are free. Lower batchSize, microBatchTokens or workers`,
  );
}

/**
 * A thread's allocations. Freed ones are kept for the next request of their size, which is safe because the thread's
 * work runs in order. A loop then gets the same addresses each time round, so that its graphs stay valid.
 */
export class MemoryPool {
  private readonly sizes = new Map<number, number>();
  /** The addresses of each size that are not in use, highest first. */
  private readonly unused = new Map<number, number[]>();
  private unusedBytes = 0;

  constructor(private readonly driver: Driver) {}

  /** `what` is the subject of the error if there is no room. */
  allocate(size: number, what: string): number {
    const bytes = Math.max(1, size);
    let address = this.unused.get(bytes)?.pop();
    if (address === undefined) address = this.withRoom(what, bytes, () => this.driver.allocate(bytes));
    else this.unusedBytes -= bytes;
    this.sizes.set(address, bytes);
    return address;
  }

  free(address: number): void {
    const bytes = this.sizes.get(address) as number;
    this.sizes.delete(address);
    const addresses = this.unused.get(bytes) ?? [];
    addresses.splice(addresses.findLastIndex((other) => other > address) + 1, 0, address);
    this.unused.set(bytes, addresses);
    this.unusedBytes += bytes;
  }

  /** The result of an allocation, which is tried again once the unused memory has gone back to the driver. */
  withRoom(what: string, bytes: number, allocate: () => number | undefined): number {
    let address = allocate();
    if (address === undefined) {
      this.trim(0);
      address = allocate();
    }
    if (address === undefined) throw outOfMemory(this.driver, what, bytes);
    return address;
  }

  /** Gives the unused memory back to the driver, if there are more than `bytes` of it. */
  trim(bytes: number): void {
    if (this.unusedBytes <= bytes) return;
    this.driver.synchronize();
    for (const address of [...this.unused.values()].flat()) this.driver.dispose(address);
    this.unused.clear();
    this.unusedBytes = 0;
  }
}
