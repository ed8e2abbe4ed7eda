// The loop in which an agent and an environment take turns.
import { hasMethod, isRecord } from '../../core/options.js';
import { sum } from '../../core/statistics.js';
import { show, suggest, toJson } from '../../core/text.js';
import { parseReward } from '../gyms/rewards.js';
import type {
  ModelOutput,
  RolloutAgent,
  RolloutEnv,
  Termination,
  TextStep,
  Trajectory,
  TrajectoryStep,
} from './contracts.js';
import { LimitReached, type RolloutTimers } from './timers.js';

export function assertMethods(what: string, value: unknown, methods: readonly string[]): void {
  const missing = methods.find((method) => !hasMethod(value, method));
  if (missing) throw new TypeError(`${what} has no ${missing}() method: got ${show(value)}`);
}

export function assertAgent(agent: unknown): void {
  assertMethods('the agent', agent, ['reset', 'updateFromEnv', 'updateFromModel']);
}

const STEP_FIELDS = ['observation', 'reward', 'done', 'terminated', 'truncated', 'info'];

function checkStepResult(method: string, result: unknown, form: string): TextStep {
  const keys = isRecord(result) && !Array.isArray(result) ? Object.keys(result) : [];
  const unknown = keys.find((key) => !STEP_FIELDS.includes(key));
  if (keys.length > 0 && unknown === undefined) return result as TextStep;
  const advice = unknown === undefined ? '' : `. "${unknown}" is unknown. ${suggest(unknown, STEP_FIELDS)}`;
  throw new TypeError(`the environment's ${method}() must return ${form}, got ${show(result)}${advice}`);
}

/** A copy of a value as it is now, since an environment may reuse its objects. */
function snapshot(value: unknown): unknown {
  return isRecord(value) ? JSON.parse(toJson(value)) : value;
}

/** Plays one episode. `answer` gives the model's next turn, or throws `LimitReached`. */
export async function playTurns(
  agent: RolloutAgent,
  env: RolloutEnv,
  { timers, seed, maxTurns }: { timers: RolloutTimers; seed: number; maxTurns: number },
  answer: (messages: unknown, turns: readonly ModelOutput[]) => Promise<ModelOutput>,
): Promise<Trajectory> {
  assertAgent(agent);
  assertMethods('the environment', env, ['reset', 'step']);
  if ('computeFinalReward' in env && !env.finalReward)
    throw new TypeError("the environment's computeFinalReward() is called finalReward() here");
  const steps: TrajectoryStep[] = [];
  let termination: Termination = 'maxTurns';
  try {
    await timers.callUserCode(() => agent.reset());
    const first = checkStepResult('reset', await timers.callUserCode(() => env.reset({ seed })), '{ observation }');
    await timers.callUserCode(() => agent.updateFromEnv(first.observation, 0, false, first.info ?? {}));
    while (steps.length < maxTurns && termination !== 'done') {
      const messages = await timers.callUserCode(() => {
        const { chatCompletions } = agent;
        return typeof chatCompletions === 'function' ? chatCompletions.call(agent) : chatCompletions;
      });
      const output = await answer(
        messages,
        steps.map((step) => step.output),
      );
      const action = await timers.callUserCode(() => agent.updateFromModel(output.text));
      const result = await timers.callUserCode(() => env.step(action));
      const { observation, ...rest } = checkStepResult('step', result, '{ observation, reward, done }');
      const info = rest.info ?? {};
      const [reward, done] = [parseReward(rest.reward ?? 0), Boolean(rest.done || rest.terminated || rest.truncated)];
      steps.push({
        output,
        action: snapshot(action),
        observation: snapshot(observation),
        reward,
        done,
        info: snapshot(info),
      });
      if (done) termination = 'done';
      await timers.callUserCode(() => agent.updateFromEnv(observation, reward, done, info));
    }
  } catch (error) {
    if (!(error instanceof LimitReached)) throw error;
    termination = error.termination;
  }
  const final =
    termination === 'timeout' || !env.finalReward
      ? 0
      : parseReward(await timers.callUserCode(() => env.finalReward?.()));
  const agentTrajectory = await agent.trajectory;
  return {
    name: agentTrajectory?.name,
    steps:
      agentTrajectory?.steps?.length === steps.length
        ? steps.map((step, i) => ({ ...(snapshot(agentTrajectory.steps[i]) as object), ...step }))
        : steps,
    reward: sum(steps.map(({ reward = 0 }) => Number(reward))) + final,
    termination,
  };
}
