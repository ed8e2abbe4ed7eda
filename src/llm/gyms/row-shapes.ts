// The shapes of row that SFT and DPO take, and how each is read from the cells of a file.

import { isRecord, parseOptions, z } from '../../core/options.js';
import { show, toJson } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import { findColumn, isRow, type Row } from '../../data/text/columns.js';
import { rowsOf } from '../../data/text/dataset.js';
import { parseNested, withoutNullFields } from '../../data/text/nested-cells.js';
import {
  type ChatMessage,
  callsOf,
  type Message,
  normalizeMessages,
  type TemplateInputs,
  toolsSchema,
} from '../model/messages.js';
import { isBlank, isEmptyMessage } from './blank-cells.js';
import { columnsIn, conversationOf, textOf } from './template.js';

export type SupervisedOwner = 'PreferenceGym' | 'SftGym';
type Template = readonly Message[] | undefined;

/** A row's content. It has one answer for SFT, and two for DPO. */
export type RowContent =
  /** Text that no chat template wraps. */
  | { kind: 'plain'; prompt: string; answers: string[] }
  /** Texts that follow the templated prompt as they are. */
  | { kind: 'reply'; prompt: Message[]; answers: string[] }
  /** Messages that the template writes after those of the prompt. */
  | { kind: 'chat'; prompt: Message[]; answers: Message[][] };

/** A pair of texts beside one of these columns does not hold its own prompt. */
const PROMPT_COLUMNS = ['prompt', 'question', 'instruction', 'input', 'query', 'problem', 'messages', 'conversations'];
const CONTEXT_COLUMNS = ['tools', 'chat_template_kwargs'];
const contextSchema = z.object({
  tools: toolsSchema.optional(),
  chat_template_kwargs: z.record(z.string(), z.unknown()).optional(),
});

function cellOf(row: Row, name: string): unknown {
  const column = findColumn(name, Object.keys(row));
  return column === undefined ? undefined : (row[column] ?? undefined);
}

/** The columns that give a row its shape. If it has no shape, those of the shape that it comes closest to. */
export function columnsOfShape(owner: SupervisedOwner, row: Row, template: Template): string[] {
  const has = (name: string): boolean => cellOf(row, name) !== undefined;
  const isFilled = (name: string): boolean => has(name) && !isBlank(cellOf(row, name));
  const prompt = template ? [] : ['prompt'];
  if (owner === 'PreferenceGym') {
    const chosen = cellOf(row, 'chosen');
    const hasPromptColumn = PROMPT_COLUMNS.some((name) => findColumn(name, Object.keys(row)) !== undefined);
    const isImplicit = holdsPrompt(chosen) ? !isFilled('prompt') : !hasPromptColumn && !isRecord(parseNested(chosen));
    return [...(isImplicit ? [] : prompt), 'chosen', 'rejected'];
  }
  const answers = ['response', 'completion'];
  const answer = answers.find(isFilled);
  if (!answer && !template) {
    if (isFilled('messages')) return ['messages'];
    if (isFilled('text') && !isFilled('prompt')) return ['text'];
    const blank = !isFilled('prompt') && !answers.some(has) && ['messages', 'text'].find((name) => name in row);
    if (blank) return [blank];
  }
  return [...prompt, answer ?? answers.find(has) ?? answers.find((name) => name in row) ?? 'response'];
}

const isMessageList = (cell: unknown): cell is Row[] =>
  Array.isArray(cell) && cell.length > 0 && cell.every((item) => isRow(item) && typeof item.role === 'string');

function holdsPrompt(cell: unknown): boolean {
  const messages = parseNested(cell);
  return isMessageList(messages) && messages[0].role !== 'assistant';
}

/** A row whose messages and tools are lists and objects again. A row that needs no change is returned itself. */
export function restoreCells(row: Row, columns: readonly string[], template: Template): Row {
  const cells = new Map(columns.map((name) => [name, row[name]]));
  const parsed = new Map(columns.map((name) => [name, parseNested(row[name])]));
  const spells = (name: string): boolean => isMessageList(parsed.get(name));
  // An answer that spells messages may be just the text to learn, unless the row's other cells are messages too.
  const isChat = columns.includes('messages') || (spells('chosen') && spells('rejected'));
  if (isChat || (columns.includes('completion') && spells('prompt')))
    for (const name of columns.filter(spells)) cells.set(name, parsed.get(name));
  for (const name of contextColumns(row, template)) cells.set(name, parseNested(row[name]));
  // Only a table's null filling gives `tool_calls` to a user's message, and it survives an export to JSON or CSV.
  const isNullFilled = [...cells.values()]
    .flat()
    .some((item) => isRow(item) && item.role === 'user' && item.tool_calls === null);
  const nested = [...cells].filter(([, cell]) => Array.isArray(cell) || isRecord(cell));
  if (nested.length === 0) return row;
  return { ...row, ...Object.fromEntries(nested.map(([name, cell]) => [name, withoutNullFields(cell, isNullFilled)])) };
}

/** Those of a row's columns that are for the chat template. A column that `template` fills in is only text. */
function contextColumns(row: Row, template: Template): string[] {
  const filledIn = template ? columnsIn(template) : [];
  const given = CONTEXT_COLUMNS.filter((name) => (row[name] ?? '') !== '' && !filledIn.includes(name));
  if (!given.includes('tools') || row.messages !== undefined || !isPlainWords(row.tools)) return given;
  warnOnce('the column tools holds no function schemas, so the model is not shown it');
  return given.filter((name) => name !== 'tools');
}

/** Whether a cell holds something like "hammer, saw", and no attempt at a list of objects. */
function isPlainWords(cell: unknown): boolean {
  if (typeof cell === 'string') return !/^[\s[]*(\{|\]|null$)/.test(cell);
  return [cell].flat().length > 0 && ![cell].flat().some(isRecord);
}

/** A dataset's rows, each with the columns of one of the shapes. `part` names the dataset in errors. */
export function supervisedRows(owner: SupervisedOwner, part: string, dataset: unknown, template: Template): Row[] {
  const required = (row: Row): string[] => columnsOfShape(owner, row, template);
  return rowsOf(`${owner}: ${part}`, dataset, required).map((row) => restoreCells(row, required(row), template));
}

/** The gym's tools and variables, with the row's own in their place. `where` starts an error message. */
export function contextOf(where: string, row: Row, template: Template, gym: TemplateInputs): TemplateInputs {
  const cells = contextColumns(row, template).map((name) => [name, row[name]]);
  const given = Object.fromEntries(cells.filter(([, cell]) => !(Array.isArray(cell) && cell.length === 0)));
  const own = cells.length > 0 ? parseOptions(where, contextSchema, given) : {};
  const tools = own.tools ?? gym.tools;
  const variables = { ...gym.variables, ...own.chat_template_kwargs };
  return { tools: tools?.length ? tools : undefined, variables: Object.keys(variables).length ? variables : undefined };
}

export function commonLength<T>(a: ArrayLike<T>, b: ArrayLike<T>, same: (a: T, b: T) => boolean = Object.is): number {
  let length = 0;
  while (length < a.length && length < b.length && same(a[length], b[length])) length++;
  return length;
}

/** The fields in which a message says something, beside its content and its calls. */
export const OTHER_TEXT_FIELDS = ['reasoning_content', 'thinking', 'refusal'];

const essence = (message: Message): string =>
  toJson([message.role, message.content, callsOf(message), OTHER_TEXT_FIELDS.map((name) => message[name] || '')]);
const sameMessage = (a: Message, b: Message): boolean => essence(a) === essence(b);
const isTextOnly = ([first, ...rest]: Message[]): boolean =>
  rest.length === 0 && first.weight !== 0 && sameMessage(first, { role: 'assistant', content: first.content });

/** Splits two texts into the start that they share and their own ends. A space at the cut goes to the ends. */
function splitTexts(texts: string[]): RowContent {
  const [chosen, rejected] = texts.map((text) => [...text]);
  const shared = commonLength(chosen, rejected);
  const isPrefix = shared === Math.min(chosen.length, rejected.length);
  const prompt = chosen.slice(0, Math.max(0, isPrefix || chosen[shared - 1] === ' ' ? shared - 1 : shared)).join('');
  return { kind: 'plain', prompt, answers: texts.map((text) => text.slice(prompt.length)) };
}

/** Splits two conversations into the messages that they share and their own ends, none of which is empty. */
function splitConversations([chosen, rejected]: Message[][]): { prompt: Message[]; answers: Message[][] } {
  const shared = Math.min(commonLength(chosen, rejected, sameMessage), chosen.length - 1, rejected.length - 1);
  return { prompt: chosen.slice(0, shared), answers: [chosen.slice(shared), rejected.slice(shared)] };
}

/** Joins a prompt with answers that may repeat it, as many published pairs do. */
function joinPrompt(
  where: string,
  prompt: Message[],
  answers: Message[][],
): { prompt: Message[]; answers: Message[][] } {
  if (answers.every(([first]) => first.role === 'assistant')) return { prompt, answers };
  const wholes = answers.map((answer) => {
    const mentions = ({ role, content }: Message): boolean =>
      answer.some((message) => message.role === role && message.content.trim() === content.trim());
    if (answer[0].role === 'assistant') return [...prompt, ...answer];
    if (prompt.every(mentions)) return answer;
    if (prompt[prompt.length - 1].role !== 'user' && answer[0].role !== 'system') return [...prompt, ...answer];
    throw new TypeError(`${where}, the answer starts with a prompt that differs from the row's prompt`);
  });
  if (wholes.length > 1) return splitConversations(wholes);
  const [whole] = wholes;
  const repeated = commonLength(prompt, whole, sameMessage) === prompt.length ? prompt.length : 0;
  const start = whole.findIndex(({ role }, i) => i >= repeated && role === 'assistant');
  return start < 0 ? { prompt: [], answers: wholes } : { prompt: whole.slice(0, start), answers: [whole.slice(start)] };
}

/** Reads a row of `supervisedRows`. `label` names it in errors. */
export function contentOf(owner: SupervisedOwner, label: string, row: Row, template: Template): RowContent {
  const where = `${owner}: in ${label}`;
  const columns = columnsOfShape(owner, row, template);
  const answerColumns = columns.filter((name) => name !== 'prompt');
  const text = (name: string): string => textOf(owner, label, row, name);
  const messages = (name: string, role: string): Message[] => {
    const cell = row[name];
    if (name === 'messages' && !Array.isArray(cell))
      throw new TypeError(`${where}, messages must be a list of { role, content }, got ${show(cell)}`);
    if (!isRecord(cell)) return [{ role, content: text(name) }];
    const list = [cell as unknown].flat() as ChatMessage[];
    if (list.length === 0) throw new TypeError(`${where}, ${name} has no messages`);
    const normalized = normalizeMessages(`${where}, ${name}`, list);
    // The text of such a message is likely to be under another name.
    const empty = list.findIndex(
      ({ content }, i) => (content ?? undefined) === undefined && isEmptyMessage(normalized[i]),
    );
    if (empty >= 0) throw new TypeError(`${where}, ${name}: messages[${empty}] has no content: ${show(list[empty])}`);
    return normalized;
  };
  const [first] = answerColumns;
  if (first === 'text') return { kind: 'plain', prompt: '', answers: [text('text')] };
  if (first === 'messages') return { kind: 'chat', prompt: [], answers: [messages('messages', 'assistant')] };

  const allTexts = answerColumns.every((name) => !isRecord(row[name]));
  let answers = answerColumns.map((name) => messages(name, 'assistant'));
  if (!template && !columns.includes('prompt'))
    return allTexts ? splitTexts(answerColumns.map(text)) : { kind: 'chat', ...splitConversations(answers) };
  if (!template && first === 'completion' && allTexts && !isRecord(row.prompt))
    return { kind: 'plain', prompt: text('prompt'), answers: [text(first)] };

  const given = template ? [...conversationOf(owner, label, row, 'prompt', template)] : messages('prompt', 'user');
  if (template) {
    // The template stands in for the user's message that it was filled in from.
    const isFilledIn = ({ role, content }: Message): boolean =>
      role === 'user' && columnsIn(template).some((name) => String(row[name]).trim() === content.trim());
    answers = answers.map((answer) => (answer.length > 1 && isFilledIn(answer[0]) ? answer.slice(1) : answer));
  }
  const joined = joinPrompt(where, given, answers);
  const isPrefilled = template?.at(-1)?.role === 'assistant';
  if ((allTexts || first === 'response' || isPrefilled) && joined.answers.every(isTextOnly))
    return { kind: 'reply', prompt: joined.prompt, answers: joined.answers.map(([{ content }]) => content) };
  if (isPrefilled)
    throw new TypeError(`${where}, the answer must be text, since conversationTemplate ends with the start of it`);
  return { kind: 'chat', ...joined };
}
