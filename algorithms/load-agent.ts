import { Agent } from '../src/agent/agent.js';
import { readMember } from '../src/agent/agent-file.js';
import type { Algorithm } from '../src/agent/algorithm.js';
import { resolveAlgorithm } from '../src/agent/algorithm-source.js';
import type { Hyperparameters } from '../src/agent/hyperparameters.js';
import type { ModuleRef } from '../src/core/modules.js';
import { parseOptions, pathSchema, z } from '../src/core/options.js';
import { CQN } from './cqn.js';
import { DDPG } from './ddpg.js';
import { DQN } from './dqn.js';
import { PPO } from './ppo.js';
import { RainbowDQN } from './rainbow.js';
import { SAC } from './sac.js';
import { TD3 } from './td3.js';
import { TD3BC } from './td3bc.js';

const BUILT_IN: readonly Algorithm[] = [PPO, DQN, RainbowDQN, DDPG, TD3, SAC, CQN, TD3BC];

const schema = z.strictObject({ algorithm: z.custom<Algorithm | ModuleRef>().optional() });

/** Opens a file that `agent.save` wrote. A file holds no code, so give `algorithm` for one that is not built in. */
export async function loadAgent<Hp = Hyperparameters>(
  path: string | URL,
  options: { algorithm?: Algorithm<Hp> | ModuleRef } = {},
): Promise<Agent<Hp>> {
  const file = parseOptions('loadAgent', z.object({ path: pathSchema }), { path }).path;
  const { algorithm } = parseOptions('loadAgent', schema, options);
  const given = algorithm === undefined ? undefined : await resolveAlgorithm('loadAgent', algorithm);
  const choose = (name: string): Algorithm => {
    const found = given?.algorithm ?? BUILT_IN.find((candidate) => candidate.name === name);
    if (!found) throw new Error(`its algorithm "${name}" is not built in. Supply it: loadAgent(path, { algorithm })`);
    return found;
  };
  const state = await readMember(file, choose);
  return new Agent(given ?? { algorithm: choose(state.algorithm) }, state) as Agent<Hp>;
}
