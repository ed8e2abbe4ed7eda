import { parseOptions, z } from '../../core/options.js';
import { messageOf } from '../../core/text.js';
import { type ChatMessage, type Message, normalizeMessages, toolsSchema } from './messages.js';
import { currentDate, strftime } from './template-date.js';
import { fitToTemplate, probeTemplate, type TemplateSupport } from './template-fallback.js';

export interface ChatOptions {
  /** JSON schemas of functions. If the template has no place for them, the system message lists them. */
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

const chatSchema = z.strictObject({
  messages: z.array(z.looseObject({ role: z.string() })).min(1),
  tools: toolsSchema.optional(),
  addGenerationPrompt: z.boolean().optional(),
  continueFinalMessage: z.boolean().optional(),
  variables: z.record(z.string(), z.unknown()).optional(),
});

/** Marks where a continued message ends. The marker's trailing space shows whether the template trims content. */
const END_MARKER = 'FINCH_CONTINUES_HERE ';

/** Stands in for the type in `@huggingface/jinja`, whose declarations fail to compile in a user's project. */
export interface Template {
  render(variables: Record<string, unknown>): string;
}

/** @internal A model's chat templates, each compiled on first use. */
export class ChatTemplates {
  private readonly compiled = new Map<string, Template>();
  private answerEnding: string | undefined;
  private readonly supports = new Map<string, TemplateSupport>();

  constructor(
    private readonly sources: ReadonlyMap<string, string>,
    private readonly tokens: Record<string, string>,
    private readonly compile: (source: string) => Template,
  ) {}

  /** `date` is the one that the template takes for the present. */
  prompt(given: readonly ChatMessage[], options: ChatOptions, date = currentDate()): string {
    const checked = parseOptions('chatPrompt', chatSchema, { ...options, messages: given });
    const name = options.tools && this.sources.has('tool_use') ? 'tool_use' : 'default';
    const { messages, tools } = fitToTemplate(
      normalizeMessages('chatPrompt', given),
      options.tools,
      this.supportOf(name),
    );
    const render = (all: readonly Message[], add_generation_prompt: boolean): string =>
      this.render(name, date, { ...options.variables, messages: all, tools: tools ?? null, add_generation_prompt });
    const last = messages[messages.length - 1];
    const { continueFinalMessage = last.role === 'assistant' && checked.addGenerationPrompt === undefined } = checked;
    const { addGenerationPrompt = !continueFinalMessage && last.role !== 'assistant' } = checked;
    if (continueFinalMessage && addGenerationPrompt)
      throw new TypeError('chatPrompt: continueFinalMessage and addGenerationPrompt exclude each other');
    if (this.sources.size === 0) {
      // Without a template, an answer follows a single newline, as it did when it was generated.
      const separator = ({ role }: Message, i: number): string => (i === 0 ? '' : role === 'assistant' ? '\n' : '\n\n');
      return (
        messages.map((message, i) => separator(message, i) + message.content).join('') +
        (addGenerationPrompt ? '\n' : '')
      );
    }
    if (!continueFinalMessage) return render(messages, addGenerationPrompt);

    const text = render(messages.with(-1, { ...last, content: last.content + END_MARKER }), false);
    const end = text.lastIndexOf(END_MARKER.trim());
    if (end < 0)
      throw new Error("chatPrompt: the last message cannot be continued: the model's template leaves it out");
    return text.startsWith(END_MARKER, end) ? text.slice(0, end) : text.slice(0, end).trimEnd();
  }

  /** The text that follows the content of the assistant's message. Empty if the template can't render one. */
  afterAnswer(): string {
    const marker = END_MARKER.trim();
    const messages = ['user', 'assistant'].map((role) => ({ role, content: marker }));
    try {
      this.answerEnding ??= this.prompt(messages, { addGenerationPrompt: false }).split(marker)[2]?.trim();
    } catch {
      // A template may insist on messages or variables that only the user's rows have.
    }
    return this.answerEnding ?? '';
  }

  private supportOf(name: string): TemplateSupport {
    const support =
      this.supports.get(name) ??
      probeTemplate((messages, tools) =>
        this.sources.size === 0
          ? messages.map(({ content }) => content).join()
          : this.render(name, currentDate(), { messages, tools, add_generation_prompt: false }),
      );
    this.supports.set(name, support);
    return support;
  }

  private render(name: string, date: string, variables: Record<string, unknown>): string {
    const source = this.sources.get(name);
    if (source === undefined)
      throw new Error(`chatPrompt: the model has no default template, only ${[...this.sources.keys()].join(', ')}`);
    try {
      // The library's `strftime_now` can't be replaced, so the template calls a function of another name.
      const template = this.compiled.get(name) ?? this.compile(source.replaceAll('strftime_now', 'strftime_fixed'));
      this.compiled.set(name, template);
      const strftime_fixed = (format: string): string => strftime(date, format);
      return template.render({ ...this.tokens, documents: null, strftime_fixed, ...variables });
    } catch (cause) {
      throw new Error(`chatPrompt: the model's template failed: ${messageOf(cause)}`, { cause });
    }
  }
}
