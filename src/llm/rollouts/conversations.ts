import type { Generated } from '../decoder.js';
import type { Message, Tokenizer } from '../model/tokenizer.js';
import { encodeChat } from '../prompts.js';
import { describeTools } from './tool-calls.js';

/** A prompt, or a prompt with its answer, as text and as the ids that the model saw or sampled. */
interface EncodedText {
  text: string;
  ids: number[];
  /** How many turns the model has had in this text, and how many tokens it generated in them. */
  turns: number;
  generatedTokens: number;
}

/**
 * The conversations of one rollout. A prompt that continues an earlier conversation keeps that conversation's token
 * ids, and only the new text is tokenised.
 */
export class Conversations {
  private readonly answered: EncodedText[] = [];

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly variables: Record<string, unknown> | undefined,
  ) {}

  prompt(messages: readonly Message[], tools: readonly object[] | undefined): EncodedText {
    const { tokenizer } = this;
    const text = this.render(messages, tools);
    let prefix: EncodedText | undefined;
    for (const earlier of this.answered)
      if (earlier.text.length > (prefix?.text.length ?? 0) && text.startsWith(earlier.text)) prefix = earlier;
    if (!prefix)
      return {
        text,
        ids: encodeChat(tokenizer, text),
        turns: 0,
        generatedTokens: 0,
      };

    // Some tokenizers put a space at the start of a text, so the new text is encoded together with the token before it.
    const rest = text.slice(prefix.text.length);
    const last = prefix.ids[prefix.ids.length - 1];
    const withLastToken = tokenizer.encode(this.tokenText(last) + rest);
    return {
      ...prefix,
      text,
      ids: [...prefix.ids, ...(withLastToken[0] === last ? withLastToken.slice(1) : tokenizer.encode(rest))],
    };
  }

  /** Records an answer. `text` is the answer as the agent gets it, and so as it would come back in a later prompt. */
  add(prompt: EncodedText, { completion, finish }: Generated, text: string): void {
    this.answered.push({
      text: prompt.text + text + (finish === 'end' ? this.tokenText(completion[completion.length - 1]) : ''),
      ids: [...prompt.ids, ...completion],
      turns: prompt.turns + 1,
      generatedTokens: prompt.generatedTokens + completion.length,
    });
  }

  private tokenText(token: number): string {
    return this.tokenizer.decode([token], { skipSpecialTokens: false });
  }

  /** Applies the chat template. If the template ignores tools, they are described in the system message. */
  private render(messages: readonly Message[], tools: readonly object[] | undefined): string {
    const { tokenizer, variables } = this;
    if (!tools?.length) return tokenizer.chatPrompt(messages, { variables });
    const probe = [{ role: 'user', content: '?' }];
    const supportsTools =
      tokenizer.chatPrompt(probe, { tools, variables }) !== tokenizer.chatPrompt(probe, { variables });
    return supportsTools
      ? tokenizer.chatPrompt(messages, { tools, variables })
      : tokenizer.chatPrompt(describeTools(messages, tools), { variables });
  }
}
