// Each agent acts on its own observation, and learns through a critic that sees every agent's observation and action.

import { defineAlgorithm } from '../src/agent/algorithm/define.js';
import { assertBoundedActions } from '../src/agent/algorithm/helpers.js';
import type { HyperparameterSchema } from '../src/agent/algorithm/hyperparameters.js';
import { SHARED_HYPERPARAMETERS } from '../src/agent/algorithm/shared-hyperparameters.js';
import type {
  AgentTransitions,
  AgentView,
  TeamActContext,
  TeamReplayContext,
} from '../src/agent/algorithm/team-definition.js';
import { oneHot, stopGradient, type Tensor, tf } from '../src/engine/index.js';
import type { AgentSpec } from '../src/env/team.js';
import { addGumbelNoise, bestAction, maskScores } from '../src/nn/distributions.js';
import { featureCount } from '../src/nn/features.js';
import type { Network } from '../src/nn/network.js';
import { ACTOR_CRITIC_HYPERPARAMETERS, EXPLORATION_HYPERPARAMETERS, withNoise } from './actor-critic.js';
import { maskedMean } from './masked-mean.js';
import { smoothTargetAction, TD3_HYPERPARAMETERS } from './td3.js';

const { gamma, learnStep, batchSize } = SHARED_HYPERPARAMETERS['off-policy'];

const HYPERPARAMETERS = {
  ...ACTOR_CRITIC_HYPERPARAMETERS,
  ...EXPLORATION_HYPERPARAMETERS,
  explNoise: { ...EXPLORATION_HYPERPARAMETERS.explNoise, default: 0.3 },
  gamma: { ...gamma, default: 0.95 },
  learnStep: { ...learnStep, default: 8 },
  batchSize: { ...batchSize, default: 128, search: { min: 64, max: 256 } },
  policyFreq: { ...TD3_HYPERPARAMETERS.policyFreq, default: 1 },
  gumbelTemperature: {
    default: 1,
    min: 0.01,
    description: 'The temperature of the Gumbel-softmax that gives a discrete action its gradient.',
  },
  outputPenalty: {
    default: 1e-3,
    min: 0,
    description: "The weight of the square of an actor's outputs, which keeps them from saturating.",
  },
} as const satisfies HyperparameterSchema;

type Schema = typeof HYPERPARAMETERS;
type Nets = Readonly<Record<string, Network>>;

/** An action as a critic's input: one-hot if it is discrete. */
function actionInput({ actionSpace }: AgentSpec, action: Tensor): Tensor {
  return actionSpace.kind === 'Discrete' ? oneHot(tf.reshape(action, [-1]), actionSpace.n) : action;
}

/** A centralised critic's Q-value, as [rows]. An absent agent's observation and action are replaced with zeros. */
function qOf(critic: Network, observations: Tensor[], actions: Tensor[], present: Tensor[]): Tensor {
  const masked = (parts: Tensor[]): Tensor[] => parts.map((part, i) => tf.mul(part, tf.expandDims(present[i], 1)));
  return tf.reshape(critic(...masked(observations), ...masked(actions)), [-1]);
}

/** A critic's Q-value for a batch's observations, and by default for its stored actions. */
function storedQ(
  critic: Network,
  batch: readonly AgentTransitions[],
  actions = batch.map((agent) => actionInput(agent, agent.action)),
): Tensor {
  return qOf(
    critic,
    batch.map(({ observation }) => observation),
    actions,
    batch.map(({ present }) => present),
  );
}

/** The most likely action: an index, or between −1 and 1. */
function greedy(nets: Nets, agent: AgentSpec, observation: Tensor, mask: Tensor | undefined): Tensor {
  const output = nets[`actor/${agent.id}`](observation);
  return agent.actionSpace.kind === 'Discrete' ? bestAction(maskScores(output, mask)) : tf.tanh(output);
}

/**
 * Each agent's critics learn the lowest of their targets' values. `smooth` adds noise to the next continuous actions.
 */
function criticLoss(
  { nets, targets, batch }: TeamReplayContext<Schema>,
  critics: readonly string[],
  smooth = (action: Tensor) => action,
) {
  const nextActions = batch.map((agent) => {
    const action = greedy(targets, agent, agent.nextObservation, agent.nextActionMask);
    return agent.actionSpace.kind === 'Discrete' ? actionInput(agent, action) : smooth(action);
  });
  const [nextObservations, nextPresent] = [
    batch.map((agent) => agent.nextObservation),
    batch.map((agent) => agent.nextPresent),
  ];
  const results = batch.map(({ id, reward, discount, present }) => {
    const nextValue = critics
      .map((name) => qOf(targets[`${name}/${id}`], nextObservations, nextActions, nextPresent))
      .reduce((a, b) => tf.minimum(a, b));
    const target = tf.add(reward, tf.mul(discount, nextValue));
    const values = critics.map((name) => storedQ(nets[`${name}/${id}`], batch));
    return {
      loss: maskedMean(tf.addN(values.map((value) => tf.square(tf.sub(value, target)))), present),
      q: maskedMean(values[0], present),
    };
  });
  return {
    loss: tf.addN(results.map(({ loss }) => loss)),
    meanQ: tf.div(tf.addN(results.map(({ q }) => q)), batch.length),
  };
}

/** Each actor maximises its own critic's value, while the other agents' actions stay as they were stored. */
function actorLoss({ nets, batch, noise, hp }: TeamReplayContext<Schema>): Tensor {
  const stored = batch.map((agent) => actionInput(agent, agent.action));
  const losses = batch.map((agent, i) => {
    const output = nets[`actor/${agent.id}`](agent.observation);
    let action = tf.tanh(output);
    if (agent.actionSpace.kind === 'Discrete') {
      // Straight-through Gumbel-softmax (Jang et al., 2017): the critic sees one action, and the gradient a soft one.
      const soft = tf.softmax(
        tf.div(addGumbelNoise(maskScores(output, agent.actionMask), noise), hp.gumbelTemperature),
      );
      action = tf.add(soft, stopGradient(tf.sub(actionInput(agent, bestAction(soft)), soft)));
    }
    const value = storedQ(nets[`critic/${agent.id}`], batch, stored.with(i, action));
    return maskedMean(tf.sub(tf.mul(hp.outputPenalty, tf.mean(tf.square(output), 1)), value), agent.present);
  });
  return tf.addN(losses);
}

/**
 * What the definitions of MADDPG and MATD3 share, which is all but the critics' loss. Each agent has all of `critics`.
 */
function sharedDefinition(name: string, critics: readonly string[]) {
  const actionWidth = ({ actionSpace }: AgentSpec): number => featureCount(actionSpace);
  const shared = {
    name,
    kind: 'off-policy',
    multiAgent: true,
    module: import.meta.url,
    actionSpaces: ['Discrete', 'Box'],
    net: { hidden: [64, 64], activation: 'relu' },

    networks({ agents }: { agents: readonly AgentSpec[] }) {
      const critic = {
        outputs: 1,
        observes: agents.map(({ id }) => id),
        extraInputs: agents.reduce((total, agent) => total + actionWidth(agent), 0),
        target: true,
      };
      for (const { actionSpace } of agents) if (actionSpace.kind === 'Box') assertBoundedActions(name, actionSpace);
      return Object.fromEntries(
        agents.flatMap((agent) => [
          [`actor/${agent.id}`, { outputs: actionWidth(agent), outputGain: 0.1, observes: [agent.id], target: true }],
          ...critics.map((kind) => [`${kind}/${agent.id}`, critic]),
        ]),
      );
    },

    act: ({ nets, agents, deterministic, noise, hp }: TeamActContext<Schema>) =>
      agents.map((agent: AgentView) => {
        const action = greedy(nets, agent, agent.observation, agent.actionMask);
        if (deterministic) return { action };
        if (agent.actionSpace.kind === 'Discrete')
          return {
            action: bestAction(
              addGumbelNoise(maskScores(nets[`actor/${agent.id}`](agent.observation), agent.actionMask), noise),
            ),
          };
        return { action: withNoise(action, noise, hp) };
      }),

    value({ nets, agents }: { nets: Nets; agents: readonly AgentView[] }) {
      const actions = agents.map((agent) =>
        actionInput(agent, greedy(nets, agent, agent.observation, agent.actionMask)),
      );
      const [observations, present] = [agents.map((agent) => agent.observation), agents.map((agent) => agent.present)];
      return agents.map(({ id }) => qOf(nets[`critic/${id}`], observations, actions, present));
    },
  } as const;
  const critic = { trains: critics, moves: [], lr: 'lrCritic' };
  const actor = {
    trains: ['actor'],
    moves: ['actor', ...critics],
    lr: 'lrActor',
    every: 'policyFreq',
    loss: actorLoss,
  };
  return { shared, critic, actor };
}

const single = sharedDefinition('MADDPG', ['critic']);

/** Multi-Agent DDPG (Lowe et al., 2017). */
export const MADDPG = defineAlgorithm({
  ...single.shared,
  hyperparameters: HYPERPARAMETERS,
  losses: {
    critic: { ...single.critic, loss: (context) => criticLoss(context, single.critic.trains) },
    actor: single.actor,
  },
});

const TWIN_HYPERPARAMETERS = { ...HYPERPARAMETERS, ...TD3_HYPERPARAMETERS };
const twin = sharedDefinition('MATD3', ['critic', 'critic2']);

/**
 * Multi-Agent TD3 (Ackermann et al., 2019): twin critics, noise on the targets' continuous actions, and a delayed
 * actor.
 */
export const MATD3 = defineAlgorithm<typeof TWIN_HYPERPARAMETERS>({
  ...twin.shared,
  hyperparameters: TWIN_HYPERPARAMETERS,
  losses: {
    critic: {
      ...twin.critic,
      loss: (context) =>
        criticLoss(context, twin.critic.trains, (action) => smoothTargetAction(action, context.noise, context.hp)),
    },
    actor: twin.actor,
  },
});
