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
import { completionText, messagesOf, stopSchema } from '../prompts.js';
import { Timeout, within } from '../timeout.js';
import type { ModelOutput, RolloutAgent, RolloutEnv, RolloutModel, Workflow } from './contracts.js';
import { Conversations } from './conversations.js';
import { type Call, type RolloutRecord, recordOf } from './episode.js';
import { assertMethods, playTurns } from './play.js';
import { LimitReached, Watch } from './watch.js';

/** The same for all rollouts of a run. */
export interface RolloutRules {
  makeWorkflow(): Promise<unknown>;
  maxTurns: number;
  /** Of a conversation's first prompt, and of all the model's turns in it. */
  maxPromptLength: number;
  maxResponseLength: number;
  timeout: number;
  stallTimeout: number;
  stop: readonly string[];
  passReward: number;
  templateVariables: Record<string, unknown> | undefined;
}

interface Assignment {
  model: LanguageModel;
  policy: Policy;
  sampling: Sampling;
  task: Row;
  uid: string;
  /** For the environment, and the name of the streams that sampling draws from. */
  seed: number;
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

/** One attempt at one task. */
export class Rollout {
  private readonly watch: Watch;
  private readonly conversations: Conversations;
  private readonly calls = new WeakMap<object, Call>();
  /** How often each prompt has been asked. */
  private readonly asked = new Map<string, number>();
  private readonly open = new Map<Closable, Promise<void> | undefined>();
  /** Not the fault of user code, and so not to be caught or retried. */
  private modelFailure: unknown;

  constructor(
    private readonly rules: RolloutRules,
    private readonly assignment: Assignment,
  ) {
    assignment.signal.throwIfAborted();
    this.watch = new Watch(rules, assignment.signal);
    this.conversations = new Conversations(assignment.model.tokenizer, rules.templateVariables);
  }

  /** Rejects only if the model fails or the job ends. Whatever happens, what the rollout opened is closed. */
  async run(): Promise<RolloutRecord> {
    const { rules, watch } = this;
    const { task, uid, seed, signal } = this.assignment;
    const model: RolloutModel = {
      seed,
      signal: watch.signal,
      generate: (prompt, options = {}) =>
        excused(async () => this.generate(prompt, parseOptions('model.generate', generateSchema, options))),
      play: (agent, env, options = {}) => excused(() => this.play(agent as RolloutAgent, env as RolloutEnv, options)),
    };
    try {
      const episode = await watch.whole(async () => {
        const workflow = (await rules.makeWorkflow()) as Workflow;
        assertMethods('the workflow', workflow, ['run']);
        this.open.set(workflow, undefined);
        if (watch.signal.aborted) return this.close(workflow);
        // A copy, since the row is used again by other rollouts.
        return workflow.run(copyOf(task), uid, model);
      });
      const record = recordOf(episode, this.calls, rules.passReward);
      if (record.termination === 'timeout' && record.trajectories.every(({ steps }) => steps.length === 0))
        throw new Timeout(`it finished no step within ${rules.timeout} s (rollout.timeout)`);
      return record;
    } catch (error) {
      if (this.modelFailure) throw this.modelFailure;
      signal.throwIfAborted();
      const empty = { reward: 0, isCorrect: false, metrics: {}, trajectories: [] };
      if (error instanceof LimitReached && error.termination !== 'timeout')
        return { ...empty, termination: error.termination };
      return {
        ...empty,
        termination: error instanceof Timeout || error instanceof LimitReached ? 'timeout' : 'error',
        failure: { error },
      };
    } finally {
      watch.end();
      await Promise.all([...this.open.keys()].map((part) => this.close(part)));
    }
  }

  private async play(agent: RolloutAgent, env: RolloutEnv, options: unknown): ReturnType<RolloutModel['play']> {
    this.open.set(env, undefined);
    try {
      const { maxTurns = this.rules.maxTurns, key } = parseOptions('model.play', playSchema, options);
      return await playTurns(
        agent,
        env,
        { watch: this.watch, seed: this.assignment.seed, maxTurns },
        (messages, turns) => {
          if (!Array.isArray(messages))
            throw new TypeError(
              `the agent's chatCompletions must be a list of { role, content }, got ${show(messages)}`,
            );
          const ownTokens = sum(turns.map((output) => this.calls.get(output)?.completion.length ?? 0));
          return this.generate(messages, { tools: agent.tools, stop: [], key }, { turns: turns.length, ownTokens });
        },
      );
    } finally {
      // The runner waits for it. A slow close() must not hold up a trajectory that is finished.
      void this.close(env);
    }
  }

  /** An agent may rewrite its history, so `play` counts what it has `used`. Otherwise the conversation tells. */
  private async generate(
    given: Parameters<RolloutModel['generate']>[0],
    options: { tools?: readonly object[]; stop: readonly string[]; maxNewTokens?: number; key?: string },
    used?: { turns: number; ownTokens: number },
  ): Promise<ModelOutput> {
    const { maxTurns, maxPromptLength, maxResponseLength } = this.rules;
    const { model, policy, sampling, stream } = this.assignment;
    if (typeof given !== 'string' && !Array.isArray(given))
      throw new TypeError(`model.generate: expected a string or a list of { role, content }, got ${show(given)}`);
    const messages = messagesOf(given);
    const passage = this.conversations.prompt(messages, options.tools);
    const { turns, ownTokens } = used ?? passage;
    const prompt = passage.ids;
    const room = Math.min(model.contextLength - 1, turns === 0 ? maxPromptLength : Infinity);
    if (turns === 0 && prompt.length > room)
      warnOnce(
        `a task's first prompt has more than ${room} tokens. Such rollouts are left out, and counted in ended.maxContext`,
      );
    if (prompt.length > room) throw new LimitReached('maxContext', "the conversation has filled the model's context");
    if (!used && turns >= maxTurns)
      throw new LimitReached('maxTurns', `the conversation has had its ${maxTurns} turns`);
    if (ownTokens >= maxResponseLength)
      throw new LimitReached('maxTokens', `the conversation has had its ${maxResponseLength} tokens`);

    // Named by its prompt and not by its place, since the order of a workflow's parallel calls may be up to chance.
    const name = base64Hash(`${options.key ?? ''}\0${passage.text}`);
    const times = this.asked.get(name) ?? 0;
    this.asked.set(name, times + 1);
    const stop = [...this.rules.stop, ...options.stop];
    const maxNewTokens = Math.min(options.maxNewTokens ?? sampling.maxNewTokens, maxResponseLength - ownTokens);
    const shown = messages.map((message) => ({ ...message }));
    const generated = await this.watch.model(() =>
      policy
        .generate({ ...sampling, prompt, maxNewTokens, stop, seed: `${stream}/${name}/${times}` })
        .catch((error: unknown) => {
          this.modelFailure ??= error;
          this.watch.end(error);
          throw error;
        }),
    );
    const output = Object.freeze({ text: completionText(model.tokenizer, generated, stop), finish: generated.finish });
    this.conversations.add(passage, generated, output.text);
    this.calls.set(output, { ...generated, ...output, prompt, messages: shown });
    return output;
  }

  /** Once, and for no longer than user code may stall. */
  private close(part: Closable): Promise<void> {
    const closing =
      this.open.get(part) ??
      within(this.rules.stallTimeout, new AbortController().signal, () => part?.close?.()).then(
        () => undefined,
        (error: unknown) => warnOnce(`close() failed: ${messageOf(error)}`),
      );
    this.open.set(part, closing);
    return closing;
  }
}

/** A call that is still open when its rollout ends is rejected, and no one may be waiting for it by then. */
function excused<T>(call: () => Promise<T>): Promise<T> {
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
