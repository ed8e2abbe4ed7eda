import { warn } from '../../core/warn.js';
import type { LlmAgent } from '../../llm/agent.js';
import { Decoder } from '../../llm/decoder.js';
import { evaluateOnGym, type Gym } from '../../llm/gyms/gym.js';
import type { Logger } from '../loop/logger.js';
import type { RunSpec } from '../spec/spec.js';

/**
 * A logger that prints the untrained model's reward on the rows that will score the members. As a logger, it runs only
 * once the run has passed its checks.
 */
export function firstValidation({ pop, evalRows, device, signal }: RunSpec, gym: Gym): Logger {
  const agent = pop[0] as LlmAgent;
  return {
    async start({ config, history }) {
      if (history.length > 0) return;
      const settings = { model: agent.model, seed: config.seed as number, evalRows: evalRows as number };
      const prepared = await gym.open({ ...settings, maxReward: undefined, training: false, quiet: true });
      try {
        const { fitness } = await evaluateOnGym(prepared, agent, device, signal);
        warn(`before training, the mean validation reward is ${Number(fitness.toPrecision(4))}`);
      } catch (error) {
        if (!signal?.aborted) throw error;
      } finally {
        // Jobs have key-value caches of their own.
        Decoder.release(agent.model.runtime);
      }
    },
    generation() {},
  };
}
