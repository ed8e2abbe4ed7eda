/**
 * Something that portable code needs from the platform that it runs on, such as files or threads. The code that needs
 * it declares it, and the platform's adapter provides it: for Node, `src/node/install.ts`.
 */
export class Service<T> {
  /** `feature` is the subject of the error that `get` throws where nothing was provided. */
  constructor(
    private readonly feature: string,
    private implementation?: T,
  ) {}

  provide(implementation: T): void {
    this.implementation = implementation;
  }

  get(): T {
    if (this.implementation === undefined) throw new Error(`${this.feature} needs Node.js`);
    return this.implementation;
  }
}
