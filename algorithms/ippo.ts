import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { isSameSpace } from '../src/agent/algorithm/helpers.js';
import { SHARED_HYPERPARAMETERS } from '../src/agent/algorithm/shared-hyperparameters.js';
import { tf } from '../src/engine/index.js';
import type { AgentSpec } from '../src/env/team.js';
import { policyDistribution, policyNetwork } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';
import { clippedObjective, PPO_HYPERPARAMETERS } from './ppo.js';

/**
 * The id in the names of `agent`'s networks: its own or, with sharing, that of the first agent with the same spaces.
 */
function networkIdOf(agent: AgentSpec, agents: readonly AgentSpec[], share: boolean): string {
  const hasSameSpaces = (other: AgentSpec): boolean =>
    isSameSpace(other.observationSpace, agent.observationSpace) && isSameSpace(other.actionSpace, agent.actionSpace);
  return (share && agents.find(hasSameSpaces)?.id) || agent.id;
}

function networksOf(
  nets: Readonly<Record<string, Network>>,
  agent: AgentSpec,
  agents: readonly AgentSpec[],
  share: boolean,
) {
  const id = networkIdOf(agent, agents, share);
  return { actor: nets[`actor/${id}`], critic: nets[`critic/${id}`] };
}

/** Independent PPO (de Witt et al., 2020): each agent learns from its own observations and rewards. */
export const IPPO = defineAlgorithm({
  name: 'IPPO',
  kind: 'on-policy',
  multiAgent: true,
  module: import.meta.url,
  actionSpaces: ['Discrete', 'MultiDiscrete', 'MultiBinary', 'Box', 'Dict', 'Tuple'],

  hyperparameters: {
    ...PPO_HYPERPARAMETERS,
    gamma: { ...SHARED_HYPERPARAMETERS['on-policy'].gamma, default: 0.95 },
    shareParameters: { default: false, description: 'Agents with the same spaces use one actor and one critic.' },
  },

  networks: ({ agents, hp }) =>
    Object.fromEntries(
      agents
        .filter((agent) => networkIdOf(agent, agents, hp.shareParameters) === agent.id)
        .flatMap(({ id, actionSpace }) => [
          [`actor/${id}`, { ...policyNetwork(actionSpace, { logStd: hp.actionStdInit }), observes: [id] }],
          [`critic/${id}`, { outputs: 1, observes: [id] }],
        ]),
    ),

  act: ({ nets, agents, deterministic, noise, hp }) =>
    agents.map((agent) => {
      const { actor } = networksOf(nets, agent, agents, hp.shareParameters);
      const policy = policyDistribution(agent.actionSpace, actor, agent.observation, agent.actionMask);
      const action = deterministic ? policy.mode() : policy.sample(noise);
      return { action, logProb: policy.logProb(action) };
    }),

  logProb: ({ nets, agents, hp }) =>
    agents.map((agent) => {
      const { actor } = networksOf(nets, agent, agents, hp.shareParameters);
      return policyDistribution(agent.actionSpace, actor, agent.observation, agent.actionMask).logProb(agent.action);
    }),

  value: ({ nets, agents, hp }) =>
    agents.map((agent) => networksOf(nets, agent, agents, hp.shareParameters).critic(agent.observation)),

  losses: {
    clipped: {
      loss({ nets, batch, hp }) {
        const results = batch.map((agent) =>
          clippedObjective(networksOf(nets, agent, batch, hp.shareParameters), agent, agent.actionSpace, hp),
        );
        const total = (name: keyof (typeof results)[number]) => tf.addN(results.map((result) => result[name]));
        const logged = ['policyLoss', 'valueLoss', 'entropy', 'approxKl', 'clipFraction'] as const;
        // The loss is the sum and not the mean, so that each agent's own networks get the gradient that PPO alone would
        // give them.
        return {
          ...Object.fromEntries(logged.map((name) => [name, tf.div(total(name), batch.length)])),
          loss: total('loss'),
        };
      },
    },
  },

  stopEarly: ({ approxKl }, hp) => approxKl > hp.targetKl,
});
