/** A function that a model may call in a `ToolEnv`. */
export interface Tool {
  name: string;
  description: string;
  /** A JSON Schema. Arguments that don't fit it never reach `run`. */
  parameters: Record<string, unknown>;
  /** May be async. A result that is not a string goes to the model as JSON. If it throws, the model gets the message. */
  run(args: Record<string, unknown>): unknown;
}
