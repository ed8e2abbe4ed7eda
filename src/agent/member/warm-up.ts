// What keeps the first updates from undoing a policy that a member was given, and did not learn itself.
import { actProgram } from '../acting/actor.js';
import type { Learner } from '../learning/learner.js';

/** The default lengths, in updates. An update is one minibatch, of which an on-policy algorithm makes far fewer. */
const DEFAULT_UPDATES = { 'on-policy': 320, 'off-policy': 10_000, offline: 10_000 };

/** The observation normaliser counts as having seen at least this many rows, so that new ones move it slowly. */
const MIN_OBSERVATIONS = 1_000_000;

/** The names of the networks that choose the most likely action. */
export function policyNetworks(learner: Learner): readonly string[] {
  return actProgram(learner, 1, true).networks;
}

/** Restarts a member's optimiser and targets, and begins its warm-up. The learner must not be used afterwards. */
export function beginWarmUp(learner: Learner, updates: number = DEFAULT_UPDATES[learner.definition.kind]): void {
  const { state } = learner;
  const policy = policyNetworks(learner);
  // A network without outputs, such as SAC's temperature, is tuned against the policy, and so has to wait with it.
  const networks = Object.keys(state.networks).filter(
    (name) => policy.includes(name) || state.networks[name].architecture.outputs === 0,
  );
  state.warmUp = { networks, updates };
  if (learner.definition.warmStart?.anchored && updates > 0) {
    const copies = networks.map((name) => {
      const { architecture, weights } = state.networks[name];
      return [name, structuredClone({ architecture, weights })];
    });
    state.warmUp.anchors = Object.fromEntries(copies);
  }
  if (state.replay) state.replay.updates = 0;
  for (const network of Object.values(state.networks)) {
    network.m.fill(0);
    network.v.fill(0);
    network.updates = 0;
    network.target?.set(network.weights);
  }
  const stats = state.observationStats;
  const atLeast = (count: number): number => count && Math.max(count, MIN_OBSERVATIONS);
  if (!stats) return;
  stats.count = atLeast(stats.count);
  stats.agentCounts &&= stats.agentCounts.map(atLeast);
}
