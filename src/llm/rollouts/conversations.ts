import { deepEqual } from '../../core/equal.js';
import { warnOnce } from '../../core/warn.js';
import type { Generated } from '../decoder.js';
import { callsOf, type Message } from '../model/messages.js';
import type { Tokenizer } from '../model/tokenizer.js';
import { splitCalls, splitReasoning } from '../model/tool-calls.js';
import { encodeChat } from '../prompts.js';

/** A prompt, or a prompt with its answer, as messages, as text and as the ids that the model saw or sampled. */
export interface EncodedChat {
  messages: readonly Message[];
  tools: readonly object[] | undefined;
  text: string;
  ids: number[];
  /** How many turns the model has had in this text, and how many tokens it generated in them. */
  turns: number;
  generatedTokens: number;
}

interface Answered extends EncodedChat {
  hasEndToken: boolean;
}

const MARKER = 'FINCH_ANSWER_ENDS_HERE';

/** What a message says, whether its calls and reasoning are in fields of their own or in its text. */
function meaningOf(message: Message) {
  const { role, content: text, reasoning_content } = message;
  if (role !== 'assistant') return { message };
  const { reasoning, rest } = splitReasoning(text);
  const { content, calls } = splitCalls(rest);
  return {
    reasoning: String(reasoning_content ?? reasoning).trim(),
    content: content.trim(),
    calls: [...calls, ...callsOf(message)],
  };
}

/**
 * The conversations of one rollout. A prompt that continues an earlier conversation keeps that conversation's token
 * ids, and only the new text is tokenised.
 */
export class Conversations {
  private readonly answered: Answered[] = [];

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly variables: Record<string, unknown> | undefined,
  ) {}

  prompt(messages: readonly Message[], tools: readonly object[] | undefined, variables = this.variables): EncodedChat {
    const render = (all: readonly Message[]): string =>
      this.tokenizer.chatPrompt(all, { tools: tools?.length ? tools : undefined, variables });
    const chat = { messages, tools, text: render(messages) };
    for (const earlier of this.answered.toSorted((a, b) => b.text.length - a.text.length)) {
      const rest = chat.text.startsWith(earlier.text)
        ? chat.text.slice(earlier.text.length)
        : this.textAfter(earlier, chat, render);
      if (rest === undefined) continue;
      // Some tokenizers put a space at the start of a text, so the new text is encoded together with the token before it.
      const last = earlier.ids[earlier.ids.length - 1];
      const withLastToken = this.tokenizer.encode(this.tokenText(last) + rest);
      const ids = withLastToken[0] === last ? withLastToken.slice(1) : this.tokenizer.encode(rest);
      return { ...earlier, ...chat, ids: [...earlier.ids, ...ids] };
    }
    return { ...chat, ids: encodeChat(this.tokenizer, chat.text), turns: 0, generatedTokens: 0 };
  }

  /** Records an answer. `text` is the answer as the agent gets it, and so as it would come back in a later prompt. */
  add(prompt: EncodedChat, { completion, finish }: Generated, text: string): void {
    const last = prompt.messages[prompt.messages.length - 1];
    const hasEndToken = finish === 'end';
    this.answered.push({
      messages:
        last.role === 'assistant'
          ? prompt.messages.with(-1, { ...last, content: last.content + text })
          : [...prompt.messages, { role: 'assistant', content: text }],
      tools: prompt.tools,
      text: prompt.text + text + (hasEndToken ? this.tokenText(completion[completion.length - 1]) : ''),
      ids: [...prompt.ids, ...completion],
      turns: prompt.turns + 1,
      generatedTokens: prompt.generatedTokens + completion.length,
      hasEndToken,
    });
  }

  /**
   * The text after an earlier answer, if the chat has the same messages up to it. The template may write that answer
   * unlike the model did: a call with other spacing, or a turn of Qwen3's without its empty reasoning.
   */
  private textAfter(
    earlier: Answered,
    { messages, tools, text }: Pick<EncodedChat, 'messages' | 'tools' | 'text'>,
    render: (messages: readonly Message[]) => string,
  ): string | undefined {
    const { tokenizer } = this;
    const count = earlier.messages.length;
    if (!tokenizer.hasChatTemplate || messages.length <= count || !deepEqual(tools, earlier.tools)) return undefined;
    const meanings = earlier.messages.map(meaningOf);
    if (!deepEqual(meanings, messages.slice(0, count).map(meaningOf))) return undefined;
    if (meanings.some(({ reasoning = '' }) => !text.includes(reasoning))) {
      warnOnce("the model's template leaves out earlier reasoning, so a turn after that starts a new segment");
      return undefined;
    }
    const [, rest] = render(messages.with(count - 1, { role: 'assistant', content: MARKER })).split(MARKER);
    if (!rest || !earlier.hasEndToken) return rest;
    // The end token that the model sampled stands for the template's.
    const [first] = tokenizer.encode(rest.slice(0, 64).trimStart());
    return tokenizer.decode([first]) === '' ? rest.trimStart().slice(this.tokenText(first).length) : rest;
  }

  private tokenText(token: number): string {
    return this.tokenizer.decode([token], { skipSpecialTokens: false });
  }
}
