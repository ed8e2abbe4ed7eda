// Base classes with which a simple agent or environment takes only a few lines.
import { markBuiltIn } from '../../core/built-in.js';
import { isRecord, parseOptions, z } from '../../core/options.js';
import type { MaybePromise } from '../../core/promise.js';
import type { Row } from '../../data/text/dataset.js';
import { isConversation, normalizeMessages } from '../model/messages.js';
import type { Message } from '../model/tokenizer.js';
import { parseToolCalls, type ToolCall } from '../model/tool-calls.js';
import type { RolloutAgent, RolloutEnv, TextStep } from './contracts.js';

export interface ChatAgentArgs {
  systemPrompt?: string;
  /** The text that each of the agent's answers starts with, which the model continues. */
  prefill?: string;
  /** The name of the agent's trajectory. */
  name?: string;
}

const schema = z.strictObject({
  systemPrompt: z.string().optional(),
  prefill: z.string().default(''),
  name: z.string().optional(),
});

/**
 * An agent that keeps the whole conversation. Observations become user messages, and the model's text is the action.
 */
export class ChatAgent<Action = string> implements RolloutAgent<unknown, Action> {
  messages: Message[] = [];
  // These two fields are only declared, and are set with `Reflect.set`, so that a subclass can define them as getters.
  declare trajectory: { name?: string; steps: object[] };
  /** Taken from the environment's `info.tools`. */
  declare tools: readonly object[] | undefined;
  private readonly settings: z.output<typeof schema>;

  constructor(args: ChatAgentArgs | object = {}) {
    // A subclass may have arguments of its own.
    const known = new.target === ChatAgent || new.target === ToolAgent ? schema : schema.loose();
    this.settings = parseOptions(new.target.name, known, args);
    Reflect.set(this, 'trajectory', { steps: [] });
  }

  get chatCompletions(): readonly Message[] {
    const { prefill } = this.settings;
    return prefill ? [...this.messages, { role: 'assistant', content: prefill }] : this.messages;
  }

  reset(): MaybePromise<void> {
    const { systemPrompt, name } = this.settings;
    this.messages = systemPrompt === undefined ? [] : [{ role: 'system', content: systemPrompt }];
    Reflect.set(this, 'trajectory', { name, steps: [] });
  }

  /** Adds an observation to the conversation: a list of messages as it is, and any other object as JSON. */
  updateFromEnv(
    observation: unknown,
    reward: number,
    done: boolean,
    info: Record<string, unknown>,
  ): MaybePromise<void> {
    Object.assign(this.trajectory.steps.at(-1) ?? {}, { observation, reward, done });
    if (Array.isArray(info.tools)) Reflect.set(this, 'tools', info.tools);
    if (isConversation(observation)) this.messages.push(...normalizeMessages('the observation', observation));
    else if (observation !== undefined && observation !== null)
      this.messages.push({
        role: 'user',
        content: isRecord(observation) ? JSON.stringify(observation) : String(observation),
      });
  }

  updateFromModel(text: string): MaybePromise<Action> {
    const content = this.settings.prefill + text;
    this.messages.push({ role: 'assistant', content });
    this.trajectory.steps.push({ response: content });
    return this.parseAction(content);
  }

  /** Override this method to give the environment something other than the text. */
  parseAction(text: string): MaybePromise<Action> {
    return text as Action;
  }
}

/** The action of a `ToolAgent`. If it has no calls, its text is the final answer. */
export interface ToolAction {
  text: string;
  calls: ToolCall[];
}

/** A `ChatAgent` whose actions are the tool calls in the model's text. */
export class ToolAgent extends ChatAgent<ToolAction> {
  override parseAction(text: string): ToolAction {
    return { text, calls: parseToolCalls(text) };
  }
}

/**
 * An environment that keeps its dataset row and `envArgs`, and whose first observation is the row's `question`. A
 * subclass adds `step`.
 */
export abstract class TextEnv<Task = Row, Args = Row, Action = string> implements RolloutEnv<unknown, Action> {
  constructor(
    readonly task: Task,
    readonly args = {} as Args,
  ) {}

  reset(_options: { seed: number }): MaybePromise<{ observation: unknown; info?: Record<string, unknown> }> {
    const { question } = this.task as Row;
    if (question === undefined)
      throw new TypeError(
        `${this.constructor.name} opens with the row's question, and the row has none. Add that column, or override reset()`,
      );
    return { observation: question };
  }

  abstract step(action: Action): MaybePromise<TextStep>;

  close(): MaybePromise<void> {}
}

markBuiltIn(import.meta.url, { ChatAgent, ToolAgent });
