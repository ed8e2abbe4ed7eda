import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { ON_POLICY_HYPERPARAMETERS } from '../src/agent/algorithm/shared-hyperparameters.js';
import { tf } from '../src/engine/index.js';
import { spaceToData } from '../src/env/space-data.js';
import type { AgentSpec } from '../src/env/team.js';
import { policyDistribution, policyNetwork } from '../src/nn/distributions.js';
import type { Network } from '../src/nn/network.js';
import { clippedObjective, PPO_HYPERPARAMETERS } from './ppo.js';

/** The agent whose networks this one uses: itself, or with sharing the first that has the same spaces. */
function ownerOf(agent: AgentSpec, agents: readonly AgentSpec[], share: boolean): string {
  const spaces = (seat: AgentSpec): string =>
    JSON.stringify([seat.observationSpace, seat.actionSpace].map(spaceToData));
  return (share && agents.find((other) => spaces(other) === spaces(agent))?.id) || agent.id;
}

function networksOf(
  nets: Readonly<Record<string, Network>>,
  agent: AgentSpec,
  agents: readonly AgentSpec[],
  share: boolean,
) {
  const owner = ownerOf(agent, agents, share);
  return { actor: nets[`actor/${owner}`], critic: nets[`critic/${owner}`] };
}

/** Independent PPO (de Witt et al., 2020): each agent learns from its own observations and rewards. */
export const IPPO = defineAlgorithm({
  name: 'IPPO',
  kind: 'on-policy',
  multiAgent: true,
  module: import.meta.url,

  hyperparameters: {
    ...PPO_HYPERPARAMETERS,
    gamma: { ...ON_POLICY_HYPERPARAMETERS.gamma, default: 0.95 },
    shareParameters: { default: false, description: 'Agents with the same spaces use one actor and one critic.' },
  },

  networks: ({ agents, hp }) =>
    Object.fromEntries(
      agents
        .filter((agent) => ownerOf(agent, agents, hp.shareParameters) === agent.id)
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
        // The sum, so that each agent's own networks get the gradient that PPO alone would give them.
        return {
          ...Object.fromEntries(logged.map((name) => [name, tf.div(total(name), batch.length)])),
          loss: total('loss'),
        };
      },
    },
  },

  stopEarly: ({ approxKl }, hp) => approxKl > hp.targetKl,
});
