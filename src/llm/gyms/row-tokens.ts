// A supervised row's token ids, and which of them carry loss.
import type { Turn } from '../examples.js';
import type { LanguageModel } from '../language-model.js';
import type { Message, TemplateInputs } from '../model/messages.js';
import type { Tokenizer } from '../model/tokenizer.js';
import { encodeChat, promptTokens } from '../prompts.js';
import { assertWritten, ConversationRenderer, type Span } from './assistant-spans.js';
import { commonLength, type RowContent } from './row-shapes.js';

/** Cuts each sequence where the first of them departs from the prompt. The first token can never be predicted. */
function afterPrompt(prompt: readonly number[], sequences: number[][]): Turn[] {
  const length = Math.max(1, Math.min(...sequences.map((ids) => commonLength(prompt, ids))));
  return sequences.map((ids) => ({ prompt: ids.slice(0, length), completion: ids.slice(length) }));
}

/** How many of a text's `ids` lie wholly within its `start`, and whether they cover all of that. */
function tokensBefore(tokenizer: Tokenizer, start: string, ids: number[]): { count: number; isExact: boolean } {
  const decode = (part: number[]): string => tokenizer.decode(part, { skipSpecialTokens: false });
  const alone = tokenizer.encode(start);
  const shared = commonLength(alone, ids);
  // The last characters of `start` can be divided in another way once text follows them.
  const rest = decode(alone.slice(shared));
  let count = shared;
  while (rest && count < ids.length && rest.startsWith(decode(ids.slice(shared, count + 1)))) count++;
  return { count, isExact: decode(ids.slice(shared, count)) === rest };
}

/** The ids of a conversation's text, and 1 for each that overlaps a span. */
function maskOf(tokenizer: Tokenizer, text: string, spans: Span[], end: number[]): { ids: number[]; mask: number[] } {
  const cuts = [0, ...spans.flatMap((span) => [span.start, span.end]), text.length];
  const pieces = cuts.slice(1).map((cut, i) => {
    const piece = text.slice(cuts[i], cut);
    return i === 0 ? encodeChat(tokenizer, piece) : tokenizer.encode(piece);
  });
  // Without a chat template, nothing in the text ends a turn.
  if (!tokenizer.hasChatTemplate) for (let i = 1; i < pieces.length; i += 2) pieces[i].push(...end);
  const joined = pieces.flat();
  const ids = tokenizer.hasChatTemplate ? tokenizer.encode(text) : joined;
  if (ids.length === joined.length && commonLength(ids, joined) === ids.length)
    return { ids, mask: pieces.flatMap((piece, i) => piece.map(() => i % 2)) };
  const mask = ids.map(() => 0);
  for (const span of spans) {
    const [from, to] = [span.start, span.end].map((cut) => tokensBefore(tokenizer, text.slice(0, cut), ids));
    mask.fill(1, from.count, to.isExact ? to.count : to.count + 1);
  }
  return { ids, mask };
}

/** OpenAI's fine-tuning files give the weight 0 to an assistant's message that is only context. */
export const carriesLoss = ({ role, weight }: Message): boolean => role === 'assistant' && weight !== 0;

/** One turn for each of a row's answers. Throws if the model's template cannot hold all of the row. */
export function turnsOf({ tokenizer, runtime }: LanguageModel, content: RowContent, context: TemplateInputs): Turn[] {
  const end = [tokenizer.endToken ?? runtime.model.config.endTokens[0] ?? []].flat();
  if (content.kind === 'plain') {
    if (context.tools || context.variables)
      throw new Error('tools and template variables need messages, and this row is plain text');
    const endText = tokenizer.decode(end, { skipSpecialTokens: false });
    const encode = (text: string): number[] => tokenizer.encode(text, { addSpecialTokens: true });
    const texts = content.answers.map((answer) => content.prompt + answer + (answer.endsWith(endText) ? '' : endText));
    return afterPrompt(encode(content.prompt), texts.map(encode));
  }
  const renderer = new ConversationRenderer(tokenizer, context);
  if (content.kind === 'reply') {
    if (content.prompt.length > 1) renderer.assertKeepsMessages(content.prompt);
    const prompt = promptTokens(tokenizer, content.prompt, context);
    // Gemma and Phi-3 end a turn with another token than the one that ends a text.
    const written = tokenizer.turnEndToken();
    const turnEnd = runtime.model.config.endTokens.find((token) => token === written) ?? end;
    return content.answers.map((answer) => ({ prompt, completion: tokenizer.encode(answer).concat(turnEnd) }));
  }
  const conversations = content.answers.map((answer) => [...content.prompt, ...answer]);
  for (const conversation of conversations) renderer.assertKeepsMessages(conversation);
  // A pair's answers, and a single message after a prompt, carry loss on all of their tokens.
  if (conversations.length > 1 || (content.prompt.length > 0 && content.answers[0].length === 1)) {
    const prompt = renderer.render(content.prompt, true);
    const sequences = conversations.map((conversation, i) => {
      const text = renderer.render(conversation);
      for (const message of content.answers[i]) if (message.role === 'assistant') assertWritten(message, prompt, text);
      return encodeChat(tokenizer, text).concat(tokenizer.hasChatTemplate ? [] : end);
    });
    return afterPrompt(encodeChat(tokenizer, prompt), sequences);
  }
  const { text, spans } = renderer.spans(conversations[0], content.prompt.length);
  const { ids, mask } = maskOf(
    tokenizer,
    text,
    spans.filter(({ message }) => carriesLoss(message)),
    end,
  );
  const start = mask.indexOf(1, 1);
  const turn = { prompt: ids.slice(0, start), completion: ids.slice(start) };
  return [mask.includes(0, start) ? { ...turn, lossMask: mask.slice(start) } : turn];
}
