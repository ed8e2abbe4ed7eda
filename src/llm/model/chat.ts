import { parseOptions, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';

export interface Message {
  role: string;
  content: string;
  [key: string]: unknown;
}

export interface ChatOptions {
  /** JSON schemas of functions, for templates that list them. */
  tools?: readonly object[];
  /** Whether to start a new turn for the assistant. Default: true, unless the last message is the assistant's. */
  addGenerationPrompt?: boolean;
  /**
   * Whether to leave the last message unfinished, for the model to continue. Default: true if that message is the
   * assistant's and `addGenerationPrompt` is not given.
   */
  continueFinalMessage?: boolean;
  /** Further variables for the template, such as Qwen3's `enable_thinking`. */
  variables?: Record<string, unknown>;
}

const record = z.record(z.string(), z.unknown());
const chatSchema = z.strictObject({
  // A message that only calls tools has no content.
  messages: z.array(z.looseObject({ role: z.string(), content: z.string().nullish() })).min(1),
  tools: z.array(record).optional(),
  addGenerationPrompt: z.boolean().optional(),
  continueFinalMessage: z.boolean().optional(),
  variables: record.optional(),
});

/** Marks where a continued message ends. The marker's trailing space shows whether the template trims content. */
const END_MARKER = 'FINCH_CONTINUES_HERE ';

/** Stands in for the type in `@huggingface/jinja`, whose declarations fail to compile in a user's project. */
interface Template {
  render(variables: Record<string, unknown>): string;
}

/** @internal A model's chat templates, each compiled on first use. */
export class ChatTemplates {
  private readonly compiled = new Map<string, Template>();

  constructor(
    private readonly sources: ReadonlyMap<string, string>,
    private readonly tokens: Record<string, string>,
    private readonly compile: (source: string) => Template,
  ) {}

  prompt(messages: readonly Message[], options: ChatOptions): string {
    const checked = parseOptions('chatPrompt', chatSchema, { ...options, messages });
    const last = messages[messages.length - 1];
    const { continueFinalMessage = last.role === 'assistant' && checked.addGenerationPrompt === undefined } = checked;
    const { addGenerationPrompt = !continueFinalMessage && last.role !== 'assistant' } = checked;
    if (continueFinalMessage && addGenerationPrompt)
      throw new TypeError('chatPrompt: continueFinalMessage and addGenerationPrompt exclude each other');
    if (this.sources.size === 0) {
      // Without a template, an answer follows a single newline, as it did when it was generated.
      const separator = ({ role }: Message, i: number): string => (i === 0 ? '' : role === 'assistant' ? '\n' : '\n\n');
      return (
        messages.map((message, i) => separator(message, i) + (message.content ?? '')).join('') +
        (addGenerationPrompt ? '\n' : '')
      );
    }
    if (!continueFinalMessage) return this.render(messages, addGenerationPrompt, options);

    const text = this.render(
      messages.with(-1, { ...last, content: (last.content ?? '') + END_MARKER }),
      false,
      options,
    );
    const end = text.lastIndexOf(END_MARKER.trim());
    if (end < 0)
      throw new Error("chatPrompt: the last message cannot be continued: the model's template leaves it out");
    return text.startsWith(END_MARKER, end) ? text.slice(0, end) : text.slice(0, end).trimEnd();
  }

  private render(messages: readonly Message[], add_generation_prompt: boolean, options: ChatOptions): string {
    const { tools = null, variables } = options;
    const name = tools && this.sources.has('tool_use') ? 'tool_use' : 'default';
    const source = this.sources.get(name);
    if (source === undefined)
      throw new Error(`chatPrompt: the model has no default template, only ${[...this.sources.keys()].join(', ')}`);
    try {
      const template = this.compiled.get(name) ?? this.compile(source);
      this.compiled.set(name, template);
      return template.render({ ...this.tokens, documents: null, ...variables, messages, tools, add_generation_prompt });
    } catch (cause) {
      throw new Error(`chatPrompt: the model's template failed: ${messageOf(cause)}`, { cause });
    }
  }
}
