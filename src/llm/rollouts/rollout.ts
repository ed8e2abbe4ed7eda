import { isPlainData } from '../../core/modules.js';
import { count, parseOptions, z } from '../../core/options.js';
import { sha256 } from '../../core/platform.js';
import { sum } from '../../core/statistics.js';
import { messageOf, show } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import type { Row } from '../../data/text/dataset.js';
import type { Sampling } from '../gyms/rewards.js';
import type { LanguageModel } from '../language-model.js';
import type { Policy } from '../learner.js';
import { normalizeMessages } from '../model/messages.js';
import { completionText, messagesOf, stopSchema } from '../prompts.js';
import { TimeoutError, withTimeout } from '../timeout.js';
import type { ModelOutput, RolloutAgent, RolloutEnv, RolloutModel, Workflow } from './contracts.js';
import { Conversations } from './conversations.js';
import { type ModelCall, type RolloutRecord, recordOf } from './episode.js';
import { assertMethods, playTurns } from './play.js';
import { LimitReached, RolloutTimers } from './timers.js';

/** The workflow and the limits, which are the same for all rollouts of a run. */
export interface RolloutRules {
  makeWorkflow(): Promise<unknown>;
  maxTurns: number;
  /** The most tokens in a conversation's first prompt. */
  maxPromptLength: number;
  /** The most tokens in all of the model's turns of a conversation together. */
  maxResponseLength: number;
  timeout: number;
  stallTimeout: number;
  stop: readonly string[];
  passReward: number;
  templateVariables: Record<string, unknown> | undefined;
}

interface RolloutInput {
  model: LanguageModel;
  policy: Policy;
  sampling: Sampling;
  task: Row;
  uid: string;
  /** The seed for the environment and the workflow. */
  seed: number;
  /** The prefix of the names of the random streams that sampling draws from. */
  stream: string;
  signal: AbortSignal;
}

const generateSchema = z.strictObject({
  tools: z.array(z.looseObject({})).optional(),
  stop: stopSchema,
  maxNewTokens: count.optional(),
  key: z.string().optional(),
});
const playSchema = z.strictObject({ maxTurns: count.optional(), key: z.string().optional() });

type Closable = { close?(): unknown };

/** @internal Runs one attempt at one task. */
export class RolloutRunner {
  private readonly timers: RolloutTimers;
  private readonly conversations: Conversations;
  private readonly calls = new WeakMap<object, ModelCall>();
  /** How often the model has been given each prompt, by the prompt's hash. */
  private readonly promptCounts = new Map<string, number>();
  /** The workflow and the environments, each with the promise of its `close()` once that has been called. */
  private readonly closables = new Map<Closable, Promise<void> | undefined>();
  /**
   * An error of the model itself. User code is not at fault, so the error is rethrown and the rollout is not retried.
   */
  private modelFailure: unknown;

  constructor(
    private readonly rules: RolloutRules,
    private readonly input: RolloutInput,
  ) {
    input.signal.throwIfAborted();
    this.timers = new RolloutTimers(rules, input.signal);
    this.conversations = new Conversations(input.model.tokenizer, rules.templateVariables);
  }

  /**
   * Rejects only if the model fails or the job ends. Whatever happens, the workflow and its environments are closed.
   */
  async run(): Promise<RolloutRecord> {
    const { rules, timers } = this;
    const { task, uid, seed, signal } = this.input;
    const model: RolloutModel = {
      seed,
      signal: timers.signal,
      generate: (prompt, options = {}) =>
        handled(async () => this.generate(prompt, parseOptions('model.generate', generateSchema, options))),
      play: (agent, env, options = {}) => handled(() => this.play(agent as RolloutAgent, env as RolloutEnv, options)),
    };
    try {
      const episode = await timers.runRollout(async () => {
        const workflow = (await rules.makeWorkflow()) as Workflow;
        assertMethods('the workflow', workflow, ['run']);
        this.closables.set(workflow, undefined);
        if (timers.signal.aborted) return this.close(workflow);
        // The workflow gets a copy, since other rollouts use the same row.
        return workflow.run(copyOf(task), uid, model);
      });
      const record = recordOf(episode, this.calls, rules.passReward);
      if (record.termination === 'timeout' && record.trajectories.every(({ steps }) => steps.length === 0))
        throw new TimeoutError(`it finished no step within ${rules.timeout} s (rollout.timeout)`);
      return record;
    } catch (error) {
      if (this.modelFailure) throw this.modelFailure;
      signal.throwIfAborted();
      const empty = { reward: 0, isCorrect: false, metrics: {}, trajectories: [] };
      if (error instanceof LimitReached && error.termination !== 'timeout')
        return { ...empty, termination: error.termination };
      return {
        ...empty,
        termination: error instanceof TimeoutError || error instanceof LimitReached ? 'timeout' : 'error',
        failure: { error },
      };
    } finally {
      timers.end();
      await Promise.all([...this.closables.keys()].map((closable) => this.close(closable)));
    }
  }

  private async play(agent: RolloutAgent, env: RolloutEnv, options: unknown): ReturnType<RolloutModel['play']> {
    this.closables.set(env, undefined);
    try {
      const { maxTurns = this.rules.maxTurns, key } = parseOptions('model.play', playSchema, options);
      return await playTurns(
        agent,
        env,
        { timers: this.timers, seed: this.input.seed, maxTurns },
        (messages, turns) => {
          if (!Array.isArray(messages))
            throw new TypeError(
              `the agent's chatCompletions must be a list of { role, content }, got ${show(messages)}`,
            );
          const generatedTokens = sum(turns.map((output) => this.calls.get(output)?.completion.length ?? 0));
          return this.generate(
            messages,
            { tools: agent.tools, stop: [], key },
            { turns: turns.length, generatedTokens },
          );
        },
      );
    } finally {
      // `run` awaits this later. A slow close() must not hold up a trajectory that is finished.
      void this.close(env);
    }
  }

  /**
   * Generates one answer within the limits. An agent may rewrite its history, so `play` counts the turns and tokens so
   * far and passes them as `used`. Without `used`, they are counted in the conversation.
   */
  private async generate(
    given: Parameters<RolloutModel['generate']>[0],
    options: { tools?: readonly object[]; stop: readonly string[]; maxNewTokens?: number; key?: string },
    used?: { turns: number; generatedTokens: number },
  ): Promise<ModelOutput> {
    const { maxTurns, maxPromptLength, maxResponseLength } = this.rules;
    const { model, policy, sampling, stream } = this.input;
    if (typeof given !== 'string' && !Array.isArray(given))
      throw new TypeError(`model.generate: expected a string or a list of { role, content }, got ${show(given)}`);
    const messages = normalizeMessages('model.generate', messagesOf(given));
    const encoded = this.conversations.prompt(messages, options.tools);
    const { turns, generatedTokens } = used ?? encoded;
    const prompt = encoded.ids;
    const promptLimit = Math.min(model.contextLength - 1, turns === 0 ? maxPromptLength : Infinity);
    if (turns === 0 && prompt.length > promptLimit)
      warnOnce(
        `a task's first prompt has more than ${promptLimit} tokens. Such rollouts are left out, and counted in ended.maxContext`,
      );
    if (prompt.length > promptLimit)
      throw new LimitReached('maxContext', "the conversation has filled the model's context");
    if (!used && turns >= maxTurns)
      throw new LimitReached('maxTurns', `the conversation has had its ${maxTurns} turns`);
    if (generatedTokens >= maxResponseLength)
      throw new LimitReached('maxTokens', `the conversation has had its ${maxResponseLength} tokens`);

    // The random stream is named by the prompt and not by the call's position, since the order of a workflow's parallel
    // calls can vary.
    const hash = base64Hash(`${options.key ?? ''}\0${encoded.text}`);
    const repeat = this.promptCounts.get(hash) ?? 0;
    this.promptCounts.set(hash, repeat + 1);
    const stop = [...this.rules.stop, ...options.stop];
    const maxNewTokens = Math.min(options.maxNewTokens ?? sampling.maxNewTokens, maxResponseLength - generatedTokens);
    const generated = await this.timers.callModel(() =>
      policy
        .generate({ ...sampling, prompt, maxNewTokens, stop, seed: `${stream}/${hash}/${repeat}` })
        .catch((error: unknown) => {
          this.modelFailure ??= error;
          this.timers.end(error);
          throw error;
        }),
    );
    const output = Object.freeze({ text: completionText(model.tokenizer, generated, stop), finish: generated.finish });
    this.conversations.add(encoded, generated, output.text);
    this.calls.set(output, { ...generated, ...output, prompt, messages });
    return output;
  }

  /** Closes a workflow or an environment only once, and waits no longer than `stallTimeout`. */
  private close(closable: Closable): Promise<void> {
    const closing =
      this.closables.get(closable) ??
      withTimeout(this.rules.stallTimeout, new AbortController().signal, () => closable?.close?.()).then(
        () => undefined,
        (error: unknown) => warnOnce(`close() failed: ${messageOf(error)}`),
      );
    this.closables.set(closable, closing);
    return closing;
  }
}

/**
 * Prevents an unhandled rejection. A call that is pending when its rollout ends is rejected, and by then nothing may be
 * awaiting it.
 */
function handled<T>(call: () => Promise<T>): Promise<T> {
  const result = call();
  result.catch(() => undefined);
  return result;
}

function copyOf(task: Row): Row {
  return isPlainData(task) ? structuredClone(task) : { ...task };
}

/** The SHA-256 of a text. It names a random stream, so another encoding would change every sample. */
function base64Hash(text: string): string {
  const hex = sha256.get()().update(text).digest('hex');
  return btoa(hex.replace(/../g, (byte) => String.fromCharCode(Number.parseInt(byte, 16))));
}
