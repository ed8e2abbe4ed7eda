// Finch's own rewards, agents, environments and tools are passed as values, so they carry their origin with them.

/** How another process gets the same value. */
export interface Origin {
  module: string;
  exportName: string;
  /** Where the export makes the value: the arguments to call it with, and the field of its result to take. */
  made?: { args: unknown[]; field: string };
}

// From the global registry, since a loader may have given the user another instance of this module.
const ORIGIN = Symbol.for('finch-rl.origin');

export function withOrigin<T extends object>(value: T, origin: Origin): T {
  return Object.defineProperty(value, ORIGIN, { value: origin });
}

/** Notes that `module` exports these values, under these names. */
export function builtIn(module: string, exports: Record<string, object>): void {
  for (const [exportName, value] of Object.entries(exports)) withOrigin(value, { module, exportName });
}

/** A subclass or a changed copy has none. */
export function originOf(value: object): Origin | undefined {
  return Object.getOwnPropertyDescriptor(value, ORIGIN)?.value;
}
