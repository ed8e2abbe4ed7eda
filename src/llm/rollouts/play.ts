// The turns of an agent and an environment.
import { hasMethod, isRecord } from '../../core/options.js';
import { sum } from '../../core/statistics.js';
import { show, suggest, toJson } from '../../core/text.js';
import { rewardOf } from '../gyms/rewards.js';
import type {
  ModelOutput,
  RolloutAgent,
  RolloutEnv,
  Termination,
  TextStep,
  Trajectory,
  TrajectoryStep,
} from './contracts.js';
import { LimitReached, type Watch } from './watch.js';

export function assertMethods(what: string, value: unknown, methods: readonly string[]): void {
  const missing = methods.find((method) => !hasMethod(value, method));
  if (missing) throw new TypeError(`${what} has no ${missing}() method: got ${show(value)}`);
}

export function assertAgent(agent: unknown): void {
  assertMethods('the agent', agent, ['reset', 'updateFromEnv', 'updateFromModel']);
}

const STEP_FIELDS = ['observation', 'reward', 'done', 'terminated', 'truncated', 'info'];

function checked(method: string, result: unknown, form: string): TextStep {
  const keys = isRecord(result) && !Array.isArray(result) ? Object.keys(result) : [];
  const unknown = keys.find((key) => !STEP_FIELDS.includes(key));
  if (keys.length > 0 && unknown === undefined) return result as TextStep;
  const advice = unknown === undefined ? '' : `. "${unknown}" is unknown. ${suggest(unknown, STEP_FIELDS)}`;
  throw new TypeError(`the environment's ${method}() must return ${form}, got ${show(result)}${advice}`);
}

/** As it is now, since an environment may reuse its objects. */
function snapshot(value: unknown): unknown {
  return isRecord(value) ? JSON.parse(toJson(value)) : value;
}

/** `answer` gets the model's next turn, or throws `LimitReached`. */
export async function playTurns(
  agent: RolloutAgent,
  env: RolloutEnv,
  { watch, seed, maxTurns }: { watch: Watch; seed: number; maxTurns: number },
  answer: (messages: unknown, turns: readonly ModelOutput[]) => Promise<ModelOutput>,
): Promise<Trajectory> {
  assertAgent(agent);
  assertMethods('the environment', env, ['reset', 'step']);
  if ('computeFinalReward' in env && !env.finalReward)
    throw new TypeError("the environment's computeFinalReward() is called finalReward() here");
  const steps: TrajectoryStep[] = [];
  let termination: Termination = 'maxTurns';
  try {
    await watch.user(() => agent.reset());
    const first = checked('reset', await watch.user(() => env.reset({ seed })), '{ observation }');
    await watch.user(() => agent.updateFromEnv(first.observation, 0, false, first.info ?? {}));
    while (steps.length < maxTurns && termination !== 'done') {
      const messages = await watch.user(() => {
        const { chatCompletions } = agent;
        return typeof chatCompletions === 'function' ? chatCompletions.call(agent) : chatCompletions;
      });
      const output = await answer(
        messages,
        steps.map((step) => step.output),
      );
      const action = await watch.user(() => agent.updateFromModel(output.text));
      const result = await watch.user(() => env.step(action));
      const { observation, ...rest } = checked('step', result, '{ observation, reward, done }');
      const info = rest.info ?? {};
      const [reward, done] = [rewardOf(rest.reward ?? 0), Boolean(rest.done || rest.terminated || rest.truncated)];
      steps.push({
        output,
        action: snapshot(action),
        observation: snapshot(observation),
        reward,
        done,
        info: snapshot(info),
      });
      if (done) termination = 'done';
      await watch.user(() => agent.updateFromEnv(observation, reward, done, info));
    }
  } catch (error) {
    if (!(error instanceof LimitReached)) throw error;
    termination = error.termination;
  }
  const final =
    termination === 'timeout' || !env.finalReward ? 0 : rewardOf(await watch.user(() => env.finalReward?.()));
  const own = await agent.trajectory;
  return {
    name: own?.name,
    steps:
      own?.steps?.length === steps.length
        ? steps.map((step, i) => ({ ...(snapshot(own.steps[i]) as object), ...step }))
        : steps,
    reward: sum(steps.map(({ reward = 0 }) => Number(reward))) + final,
    termination,
  };
}
