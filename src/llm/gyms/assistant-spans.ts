// Where the assistant's turns lie in the text of a conversation, found with the model's own template.
import { show } from '../../core/text.js';
import { callsOf, type Message, type TemplateInputs } from '../model/messages.js';
import type { Tokenizer } from '../model/tokenizer.js';
import { commonLength, OTHER_TEXT_FIELDS } from './row-shapes.js';

/** The characters of one assistant's message, with its end-of-turn token. */
export interface Span {
  message: Message;
  start: number;
  end: number;
}

const MARKER = 'FINCHMARKER';
const withoutSpaces = (text: string): string => text.replace(/\s+/g, '');

/** Throws unless `text` has all of an assistant's message after `prompt`. Templates may move tags and trim spaces. */
export function assertWritten(message: Message, prompt: string, text: string): void {
  const parts = {
    ...Object.fromEntries(OTHER_TEXT_FIELDS.map((name) => [name, [String(message[name] || '')]])),
    text: message.content.split(/<\/?think>/),
    'tool calls': callsOf(message).map(({ name }) => name),
  };
  const start = commonLength(prompt, text);
  // A prompt that is no prefix of the text may agree with it, by chance, on the first characters of the answer.
  const written = withoutSpaces(text.slice(Math.max(0, start - (prompt.length - start))));
  for (const [name, pieces] of Object.entries(parts)) {
    let from = 0;
    for (const piece of pieces.map(withoutSpaces)) {
      const at = written.indexOf(piece, from);
      if (at < 0)
        throw new Error(`the model's template leaves out the ${name} of an assistant's message: ${show(message)}`);
      from = at + piece.length;
    }
  }
}

/** Renders conversations with one set of tools and variables. Its errors say what the template would lose. */
export class ConversationRenderer {
  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly context: TemplateInputs,
  ) {}

  render(messages: readonly Message[], addGenerationPrompt = false): string {
    return this.tokenizer.chatPrompt(messages, { ...this.context, addGenerationPrompt });
  }

  /** Throws if the template leaves out the text of a message, as some do for roles that they do not know. */
  assertKeepsMessages(messages: readonly Message[]): void {
    const marked = messages.map((message, i) =>
      message.content.trim() ? { ...message, content: `${message.content} ${MARKER}${i}X` } : message,
    );
    const text = this.render(marked);
    const lost = messages.findIndex((message, i) => marked[i] !== message && !text.includes(`${MARKER}${i}X`));
    if (lost >= 0)
      throw new Error(`the model's template leaves out the text of message ${lost + 1} (${messages[lost].role})`);
  }

  /**
   * The text of a conversation, and the spans of its assistant's messages from index `from` on. Each of those is
   * written as the model would generate it, even where the template shortens earlier turns, as Qwen3's does.
   */
  spans(messages: readonly Message[], from: number): { text: string; spans: Span[] } {
    const whole = this.render(messages);
    const indices = messages.flatMap(({ role }, i) => (i >= from && role === 'assistant' ? i : []));
    const { ending, closing } = indices[0] < messages.length - 1 ? this.endings() : { ending: '', closing: '' };
    const turns = indices.map((index) => {
      const isLast = index === messages.length - 1;
      const rendered = isLast ? whole : this.render(messages.slice(0, index + 1));
      const through =
        !isLast && rendered.endsWith(closing) ? rendered.slice(0, rendered.length - closing.length) : rendered;
      const before = this.promptOf(messages.slice(0, index));
      const start = commonLength(before, through);
      assertWritten(messages[index], before, through);
      return { index, before, through, start };
    });
    if (turns.every(({ through }) => whole.startsWith(through))) {
      const spans = turns.map(({ index, through, start }) => ({
        message: messages[index],
        start,
        end: through.length,
      }));
      return { text: whole, spans };
    }

    // The same turn is found in two renderings by counting end-of-turn tokens.
    const stop = ending.trim();
    if (!stop || JSON.stringify(messages).includes(stop))
      throw new Error("the model's template rewrites earlier turns, and their ends cannot be told apart");
    const after = (text: string, count: number): number =>
      count === 0 ? 0 : text.split(ending, count).join(ending).length + ending.length;
    let [text, done] = ['', 0];
    const spans = turns.map(({ index, before, through, start }): Span => {
      const count = through.split(ending).length - 1;
      const isLast = index === messages.length - 1;
      const inWhole = whole.slice(after(whole, done), isLast ? undefined : after(whole, count));
      const header = index === 0 ? start : Math.min(start, commonLength(before, this.render(messages.slice(0, index))));
      text += inWhole.endsWith(through.slice(header)) ? inWhole : through.slice(after(through, done));
      done = count;
      return { message: messages[index], start: text.length - (through.length - start), end: text.length };
    });
    const endsWithAnswer = indices.at(-1) === messages.length - 1;
    return { text: endsWithAnswer ? text : text + whole.slice(after(whole, done)), spans };
  }

  /** The text after which the model answers. A conversation may open with the assistant's greeting. */
  private promptOf(history: readonly Message[]): string {
    if (history.length > 0) return this.render(history, true);
    return this.render([{ role: 'assistant', content: MARKER }]).split(MARKER)[0];
  }

  /** What the template writes after each assistant's message, and what it adds to that after the last message. */
  private endings(): { ending: string; closing: string } {
    const user = { role: 'user', content: '?' };
    const exchange = [user, { role: 'assistant', content: MARKER }];
    const [last, inner] = [exchange, [...exchange, user]].map((probe) => this.render(probe).split(MARKER)[1] ?? '');
    if (inner.startsWith(last)) return { ending: last, closing: '' };
    // Two special tokens can start with the same characters.
    const ending = last.slice(0, commonLength(last, inner)).replace(/<[^<>]*$/, '');
    return { ending, closing: last.slice(ending.length) };
  }
}
