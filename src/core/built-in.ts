// Finch's own rewards, agents, environments and tools are passed around as values. Each records the module that exports
// it, so that a worker can load the same one.

/** Where a value comes from, so that another process can load it. */
export interface Origin {
  module: string;
  exportName: string;
  /** Set if the export is a factory: the arguments to call it with, and the field of its result that is the value. */
  made?: { args: unknown[]; field: string };
}

// The symbol is from the global registry, since a loader may have given the user another instance of this module.
const ORIGIN = Symbol.for('finch-rl.origin');

/** Records the origin on the value, as a hidden property. */
export function withOrigin<T extends object>(value: T, origin: Origin): T {
  return Object.defineProperty(value, ORIGIN, { value: origin });
}

/** Records that `module` exports these values, under these names. */
export function markBuiltIn(module: string, exports: Record<string, object>): void {
  for (const [exportName, value] of Object.entries(exports)) withOrigin(value, { module, exportName });
}

/** The origin that was recorded on this very value. A subclass or a changed copy has none. */
export function originOf(value: object): Origin | undefined {
  return Object.getOwnPropertyDescriptor(value, ORIGIN)?.value;
}
