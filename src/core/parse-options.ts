// Runs a zod schema and words its errors. It loads none of zod, so the spaces can use it with `zod/mini` alone.
import type { core, ZodMiniType } from 'zod/mini';
import { show, suggest } from './text.js';

/** Finch's wording of a zod issue, or undefined to keep zod's own. */
function describeIssue(issue: core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') {
    const known = Object.keys((issue.inst?._zod.def as Partial<core.$ZodObjectDef> | undefined)?.shape ?? {});
    return issue.keys.map((key) => `unknown key "${key}". ${suggest(key, known)}`).join(' ');
  }
  if (issue.input === undefined) return 'is required';
  const got = `got ${show(issue.input)}`;
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}, ${got}`;
    case 'too_small':
      if (issue.origin === 'array' || issue.origin === 'string') return `must not be empty, ${got}`;
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}, ${got}`;
    case 'too_big':
      return `must be ${issue.inclusive ? 'at most' : 'below'} ${issue.maximum}, ${got}`;
    case 'invalid_value':
      return `must be one of ${issue.values.map(show).join(', ')}, ${got}`;
    default:
      return undefined;
  }
}

const TYPE_NAMES: Record<string, string> = {
  int: 'a whole number',
  number: 'a finite number',
  string: 'a string',
  boolean: 'true or false',
  object: 'an object',
  record: 'an object',
  array: 'an array',
};

/** Checks `value` against `schema` and fills in defaults. The error names `owner`, each wrong key and its value. */
export function parseOptions<Schema extends core.$ZodType & Pick<ZodMiniType, 'safeParse'>>(
  owner: string,
  schema: Schema,
  value: unknown,
): core.output<Schema> {
  // Most schemas check one value, which costs less than compiling a parser for them.
  const result = schema.safeParse(value, { error: describeIssue, jitless: true });
  if (result.success) return result.data as core.output<Schema>;
  const problems = result.error.issues.slice(0, 5).map(({ path, message, code }) => {
    if (code === 'unrecognized_keys') return path.length > 0 ? `in ${path.join('.')}, ${message}` : message;
    return `${path.length > 0 ? path.join('.') : 'the options object'} ${message}`;
  });
  throw new TypeError(`${owner}: ${problems.join('; ')}`);
}

/** The settings of a custom schema. `expected` completes the sentence "must be ...". */
export function mustBe(expected: string): { error(issue: { input?: unknown }): string } {
  return { error: ({ input }) => (input === undefined ? 'is required' : `must be ${expected}, got ${show(input)}`) };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
