// The turns of an agent and an environment.
import { hasMethod, isRecord } from '../../core/options.js';
import { sum } from '../../core/statistics.js';
import { show } from '../../core/text.js';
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

function checked(method: string, result: unknown, fields: readonly string[], form: string): TextStep {
  if (isRecord(result) && fields.some((field) => field in result)) return result;
  throw new TypeError(`the environment's ${method}() must return ${form}, got ${show(result)}`);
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
  const steps: TrajectoryStep[] = [];
  let termination: Termination = 'maxTurns';
  try {
    await watch.user(() => agent.reset());
    const first = checked('reset', await watch.user(() => env.reset({ seed })), ['observation'], '{ observation }');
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
      const {
        observation,
        info = {},
        ...rest
      } = checked('step', result, ['observation', 'reward', 'done', 'terminated'], '{ observation, reward, done }');
      const [reward, done] = [rewardOf(rest.reward ?? 0), Boolean(rest.done || rest.terminated || rest.truncated)];
      steps.push({ output, action, observation, reward, done, info });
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
    steps: own?.steps?.length === steps.length ? steps.map((step, i) => ({ ...own.steps[i], ...step })) : steps,
    reward: sum(steps.map(({ reward = 0 }) => reward)) + final,
    termination,
  };
}
