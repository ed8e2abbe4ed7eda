// Blank cells, which a CSV file gives as empty text where other formats have null.
import type { Row } from '../../data/text/dataset.js';
import { type ChatMessage, isConversation } from '../model/messages.js';
import type { Message } from '../model/tokenizer.js';
import { columnsIn } from './template.js';

/** Whether a message has no text, no reasoning and no calls. */
export function isEmptyMessage({ content, reasoning_content, tool_calls }: ChatMessage): boolean {
  const texts = Array.isArray(content) ? content.map((part) => part.text) : [content ?? ''];
  return texts.every(isBlank) && !reasoning_content && !(Array.isArray(tool_calls) && tool_calls.length > 0);
}

/** A list of messages counts as blank if it ends with an empty message that is no tool's result. */
export function isBlank(cell: unknown): boolean {
  if (!isConversation(cell)) return typeof cell === 'string' && cell.trim() === '';
  const last = cell[cell.length - 1];
  return last.role !== 'tool' && isEmptyMessage(last);
}

/**
 * Why a row has no prompt, if it has none. One of a template's several columns may be blank, as an instruction's
 * optional input often is.
 */
export function blankPrompt(row: Row, column: string, template: readonly Message[] | undefined): string | undefined {
  const columns = template ? columnsIn(template) : [column];
  const isEmpty = (cell: unknown): boolean =>
    isConversation(cell)
      ? cell.every((message) => message.role === 'system' || isEmptyMessage(message))
      : isBlank(cell);
  if (!columns.every((name) => isEmpty(row[name]))) return undefined;
  return `their ${columns.join(' and ')} ${columns.length > 1 ? 'are' : 'is'} blank`;
}
