import type { Generated } from '../decoder.js';
import type { Message, Tokenizer } from '../model/tokenizer.js';
import { encodeChat } from '../prompts.js';
import { describeTools } from './tool-calls.js';

/** A prompt, or a prompt with its answer, as text and as the ids that the model saw or sampled. */
interface Passage {
  text: string;
  ids: number[];
  /** The model's turns and tokens in it. */
  turns: number;
  ownTokens: number;
}

/** The conversations of one rollout. A prompt that continues one keeps its ids, and only the rest is tokenised. */
export class Conversations {
  private readonly answered: Passage[] = [];

  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly variables: Record<string, unknown> | undefined,
  ) {}

  prompt(messages: readonly Message[], tools: readonly object[] | undefined): Passage {
    const { tokenizer } = this;
    const text = this.render(messages, tools);
    let past: Passage | undefined;
    for (const passage of this.answered)
      if (passage.text.length > (past?.text.length ?? 0) && text.startsWith(passage.text)) past = passage;
    if (!past)
      return {
        text,
        ids: encodeChat(tokenizer, text),
        turns: 0,
        ownTokens: 0,
      };

    // Some tokenizers put a space at the start of a text, so the rest is read after the token that it follows.
    const rest = text.slice(past.text.length);
    const last = past.ids[past.ids.length - 1];
    const anchored = tokenizer.encode(this.spell(last) + rest);
    return {
      ...past,
      text,
      ids: [...past.ids, ...(anchored[0] === last ? anchored.slice(1) : tokenizer.encode(rest))],
    };
  }

  /** `text` is the answer as the agent is given it, and so as it would come back in a later prompt. */
  add(prompt: Passage, { completion, finish }: Generated, text: string): void {
    this.answered.push({
      text: prompt.text + text + (finish === 'end' ? this.spell(completion[completion.length - 1]) : ''),
      ids: [...prompt.ids, ...completion],
      turns: prompt.turns + 1,
      ownTokens: prompt.ownTokens + completion.length,
    });
  }

  private spell(token: number): string {
    return this.tokenizer.decode([token], { skipSpecialTokens: false });
  }

  private render(messages: readonly Message[], tools: readonly object[] | undefined): string {
    const { tokenizer, variables } = this;
    if (!tools?.length) return tokenizer.chatPrompt(messages, { variables });
    const probe = [{ role: 'user', content: '?' }];
    const knowsTools = tokenizer.chatPrompt(probe, { tools, variables }) !== tokenizer.chatPrompt(probe, { variables });
    return knowsTools
      ? tokenizer.chatPrompt(messages, { tools, variables })
      : tokenizer.chatPrompt(describeTools(messages, tools), { variables });
  }
}
