// Blank cells, which a CSV file gives as empty text where other formats have null.
import type { Row } from '../../data/text/dataset.js';
import { isConversation } from '../model/messages.js';
import type { Message } from '../model/tokenizer.js';
import { columnsIn } from './template.js';

/** A list of messages counts as blank if its last message is. */
export function isBlank(cell: unknown): boolean {
  const text = isConversation(cell) ? cell[cell.length - 1].content : cell;
  return typeof text === 'string' && text.trim() === '';
}

/**
 * Why a row has no prompt, if it has none. One of a template's several columns may be blank, as an instruction's
 * optional input often is.
 */
export function blankPrompt(row: Row, column: string, template: readonly Message[] | undefined): string | undefined {
  const columns = template ? columnsIn(template) : [column];
  const isEmpty = (cell: unknown): boolean =>
    isConversation(cell) ? cell.every(({ role, content }) => role === 'system' || isBlank(content)) : isBlank(cell);
  if (!columns.every((name) => isEmpty(row[name]))) return undefined;
  return `their ${columns.join(' and ')} ${columns.length > 1 ? 'are' : 'is'} blank`;
}
