// How a member learns from its games, on-policy or from replay. Its steps are all the moves at its tables.
import type { Agent } from '../agent/agent.js';
import { memberReplay, type ReplayTask } from '../agent/learning/replay-training.js';
import { updatesIn } from '../agent/learning/rollout-training.js';
import { learnOnPolicy } from '../agent/learning/rollout-update.js';
import type { Means } from '../agent/learning/updates.js';
import { replayStateOf } from '../agent/member/state.js';
import type { Experience } from '../buffers/sampler.js';
import { append } from '../buffers/store.js';
import type { SelfPlay } from './self-play.js';

interface SelfPlayTraining {
  agent: Agent;
  games: SelfPlay;
  tables: number;
  /** A multiple of `tables`. */
  budget: number;
  means: Means;
  advance(steps: number): Promise<void> | undefined;
}

/** The share of a generation's last updates whose weights are averaged. */
const AVERAGED_SHARE = 0.5;
/** Moves go into replay after this many rounds. A multi-step return does not reach across that. */
const REPLAY_ROUNDS = 16;

async function playRounds({ games, tables, advance }: SelfPlayTraining, rounds: number): Promise<void> {
  for (let round = 0; round < rounds; round++) {
    await games.round();
    await advance(tables);
  }
}

/**
 * The member ends with the mean of its last weights. Self-play circles around an equilibrium, and the mean lies nearer
 * to it than any one iterate.
 */
export async function learnFromRollouts(training: SelfPlayTraining): Promise<undefined> {
  const { agent, games, tables, budget, means } = training;
  const { learner, state } = agent;
  const end = state.steps + budget;
  const rounds = budget / tables;
  const updates = Math.min(rounds, updatesIn(budget, learner.numericHp('learnStep')));
  const averaged = Math.ceil(AVERAGED_SHARE * updates);
  const networks = Object.values(state.networks).map(({ weights }) => ({
    weights,
    mean: new Float32Array(weights.length),
  }));
  const lr = learner.numericHp('lr');
  learner.setNumericHp('lr', lr * games.settings.lrScale);
  means.add('lrScale', games.settings.lrScale);
  for (let update = 0; update < updates; update++) {
    await playRounds(training, Math.floor(((update + 1) * rounds) / updates) - Math.floor((update * rounds) / updates));
    const rollout = games.log.takeRollout();
    if (rollout.rewards.length > 0) means.addAll(await learnOnPolicy(learner, rollout));
    for (const { weights, mean } of update >= updates - averaged ? networks : [])
      for (let i = 0; i < mean.length; i++) mean[i] += weights[i] / averaged;
  }
  for (const { weights, mean } of networks) weights.set(mean);
  state.steps = end;
  learner.setNumericHp('lr', lr);
}

export async function learnFromReplay(training: SelfPlayTraining, task: ReplayTask): Promise<Experience> {
  const { agent, games, tables, budget, means } = training;
  const { learningDelay, epsEnd, epsDecay, stepsBefore, rate } = task;
  const replay = memberReplay(agent, task, budget, means);
  const schedule = replayStateOf(agent.state);
  const learnStep = agent.learner.numericHp('learnStep');
  const updatesBy = (steps: number): number =>
    Math.floor(Math.max(rate * (stepsBefore + steps), learningDelay) / learnStep);
  for (let steps = 0; steps < budget; ) {
    const [before, gamesBefore] = [steps, games.games];
    steps = Math.min(budget, steps + REPLAY_ROUNDS * tables);
    await playRounds(training, (steps - before) / tables);
    append(replay.own, games.log.takeTransitions(), 1);
    schedule.epsilon = Math.max(epsEnd, schedule.epsilon * epsDecay ** (rate * (games.games - gamesBefore)));
    for (let due = replay.hasBatch() ? updatesBy(steps) - updatesBy(before) : 0; due > 0; due--) {
      const reading = replay.update(steps) ?? training.advance(0);
      if (reading) await reading;
    }
    await agent.learner.sync();
  }
  if (schedule.epsilon > 0) means.add('epsilon', schedule.epsilon);
  return replay.finish(budget);
}
