import { isRecord } from '../../core/options.js';
import { show, suggest } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import { isConversation, normalizeMessages } from '../model/messages.js';
import type { Message } from '../model/tokenizer.js';
import { messagesOf } from '../prompts.js';

const PLACEHOLDER = /\{\{|\}\}|\{([A-Za-z_]\w*)\}/g;

/** A cell as text. Numbers and booleans are accepted, since files often hold those where a task means text. */
export function textOf(owner: string, label: string, row: Row, column: string): string {
  const value = Object.hasOwn(row, column) ? row[column] : undefined;
  if (['string', 'number', 'boolean', 'bigint'].includes(typeof value)) return String(value);
  if (value !== undefined) throw new TypeError(`${owner}: in ${label}, ${column} must be text, got ${show(value)}`);
  throw new TypeError(
    `${owner}: conversationTemplate has {${column}}, but ${label} has no such column. ${suggest(column, Object.keys(row))} For the braces themselves, write {{${column}}}`,
  );
}

/**
 * A row's conversation: the template, with each `{column}` filled in. Filling takes one pass, so braces in a row stay
 * text. Without a template, the conversation is the row's `column`: a user's message, or a list of messages.
 */
export function conversationOf(
  owner: string,
  label: string,
  row: Row,
  column: string,
  template: readonly Message[] | undefined,
): readonly Message[] {
  const value = row[column];
  if (!template)
    return isConversation(value)
      ? normalizeMessages(`${owner}: ${label}`, value)
      : messagesOf(textOf(owner, label, row, column));
  const cellOf = (name: string): string => {
    const cell = row[name];
    return Array.isArray(cell) && !cell.some(isRecord) ? cell.join(', ') : textOf(owner, label, row, name);
  };
  return template.map((message) => ({
    ...message,
    content: message.content.replace(PLACEHOLDER, (match, name?: string) => (name ? cellOf(name) : match[0])),
  }));
}

/** The columns that a template names. */
export function columnsIn(template: readonly Message[]): string[] {
  const names = template.flatMap(({ content }) => [...content.matchAll(PLACEHOLDER)].flatMap(([, name]) => name ?? []));
  return [...new Set(names)];
}

/** Throws if a template names no column, since every row would then have the same prompt. */
export function assertUsesRow(owner: string, template: readonly Message[] | undefined, example: string): void {
  if (!template || columnsIn(template).length > 0) return;
  throw new TypeError(`${owner}: conversationTemplate must name a column of the rows, such as {${example}}`);
}
