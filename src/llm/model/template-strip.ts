// @huggingface/jinja ignores the argument of `strip`, `lstrip` and `rstrip`, and so removes spaces that Python keeps.
import { isRecord } from '../../core/options.js';
import type { Template } from './chat.js';

const METHODS = ['strip', 'lstrip', 'rstrip'];
const FUNCTION_NAME = 'strip_characters';

function stripCharacters(method: string, text: string, characters: string): string {
  let [start, end] = [0, text.length];
  if (method !== 'rstrip') while (start < end && characters.includes(text[start])) start++;
  if (method !== 'lstrip') while (end > start && characters.includes(text[end - 1])) end--;
  return text.slice(start, end);
}

/** Turns each `text.strip(characters)` in a syntax tree into a call of `stripCharacters`. */
function rewriteCalls(node: unknown): void {
  if (!isRecord(node)) return;
  for (const child of node instanceof Map ? [...node].flat() : Object.values(node)) rewriteCalls(child);
  const { type, callee, args } = node;
  if (type !== 'CallExpression' || !isRecord(callee) || !isRecord(callee.property) || !Array.isArray(args)) return;
  const method = String(callee.property.value);
  if (!METHODS.includes(method) || args[0]?.type !== 'StringLiteral') return;
  node.callee = { type: 'Identifier', value: FUNCTION_NAME };
  node.args = [{ type: 'StringLiteral', value: method }, callee.object, args[0]];
}

/** @internal A compiled template whose `strip` methods work as Python's do. */
export function withPythonStrip(template: Template & { parsed: unknown }): Template {
  rewriteCalls(template.parsed);
  return { render: (variables) => template.render({ ...variables, [FUNCTION_NAME]: stripCharacters }) };
}
