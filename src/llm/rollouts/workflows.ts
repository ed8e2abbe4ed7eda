import { markBuiltIn } from '../../core/built-in.js';
import { codeSchema, loadExport, type ModuleRef, resolveRef } from '../../core/modules.js';
import { count, isRecord, parseOptions, z } from '../../core/options.js';
import { show } from '../../core/text.js';
import type { Row } from '../../data/text/dataset.js';
import type { ChatMessage } from '../model/messages.js';
import { ChatAgent } from './agents.js';
import type { ClassOrFactory, RolloutAgent, RolloutEnv, RolloutModel, Workflow, WorkflowEpisode } from './contracts.js';
import { assertAgent } from './play.js';

/** The agent and the environment, as `AgentTrainer` and the built-in workflows take them. */
export interface AgentSetup {
  /** Built with `agentArgs`. Default `ChatAgent`. */
  agentClass?: ClassOrFactory<RolloutAgent<never, unknown, ChatMessage>>;
  agentArgs?: object;
  /** Built for each rollout, with its row and `envArgs`. */
  envClass: ClassOrFactory<RolloutEnv<unknown, never>>;
  envArgs?: object;
}

type Build = (...before: unknown[]) => unknown;

/**
 * @internal Gives a function that builds instances of `maker`, with `args` as the last argument. `args` overrides the
 * `options` of a module reference.
 */
export async function builderOf(
  owner: string,
  maker: ClassOrFactory<unknown>,
  args: object | undefined,
): Promise<Build> {
  const ref = typeof maker === 'function' ? undefined : resolveRef(owner, maker as ModuleRef);
  const made = ref ? await loadExport(ref) : maker;
  if (typeof made !== 'function') throw new TypeError(`${owner} must export a class or a factory, got ${show(made)}`);
  const all = { ...(isRecord(ref?.options) && ref.options), ...args };
  return (...before) =>
    made.prototype ? Reflect.construct(made, [...before, { ...all }]) : made(...before, { ...all });
}

/** @internal */
export const argsSchema = z.looseObject({}).optional();

const setupSchema = z.strictObject({
  agentClass: codeSchema<ClassOrFactory<unknown>>().default(() => ChatAgent),
  agentArgs: argsSchema,
  envClass: codeSchema<ClassOrFactory<unknown>>(),
  envArgs: argsSchema,
});
const schema = setupSchema.extend({ maxSteps: count.optional() });

/** A workflow in which an agent and an environment take up to `maxSteps` turns, or by default `rollout.maxTurns`. */
export class MultiTurnWorkflow implements Workflow {
  /** @internal */
  readonly finchSetup: z.output<typeof schema>;

  constructor(args: AgentSetup & { maxSteps?: number }) {
    this.finchSetup = parseOptions(new.target.name, schema, args);
  }

  async run(task: Row, _uid: string, model: RolloutModel): Promise<WorkflowEpisode> {
    const { agentClass, agentArgs, envClass, envArgs, maxSteps } = this.finchSetup;
    const agent = await (await builderOf('agentClass', agentClass, agentArgs))();
    // The environment is built last, so that nothing can fail before `play`, which closes it.
    const env = await (await builderOf('envClass', envClass, envArgs))(task);
    return { trajectories: [await model.play(agent as RolloutAgent, env as RolloutEnv, { maxTurns: maxSteps })] };
  }
}

/** A workflow with one answer of the model, and one step of the environment. */
export class SingleTurnWorkflow extends MultiTurnWorkflow {
  constructor(args: AgentSetup) {
    super({ ...(parseOptions(new.target.name, setupSchema, args) as AgentSetup), maxSteps: 1 });
  }
}

/** @internal Throws if a built-in workflow can't load its modules, or build its agent. */
export async function checkSetup(workflow: unknown): Promise<void> {
  if (!(workflow instanceof MultiTurnWorkflow)) return;
  const { agentClass, agentArgs, envClass } = workflow.finchSetup;
  await builderOf('envClass', envClass, undefined);
  assertAgent(await (await builderOf('agentClass', agentClass, agentArgs))());
}

markBuiltIn(import.meta.url, { MultiTurnWorkflow, SingleTurnWorkflow });
