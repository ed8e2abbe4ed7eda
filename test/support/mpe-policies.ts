// Scripted policies for the particle tasks: a yardstick for what agents learn there.
import { SimpleSpeakerListener, SimpleSpread } from '#envs/mpe/index.js';
import type { ParticleAction } from '#envs/mpe/particle-env.js';
import { Random } from '#src/core/random.js';
import { argMax } from '#src/core/statistics.js';

export const MPE_TASKS = { simple_speaker_listener: SimpleSpeakerListener, simple_spread: SimpleSpread };
export type MpeTask = keyof typeof MPE_TASKS;

/** One agent's action, from its own observation alone. */
type MpePolicy = (agent: string, observation: ArrayLike<number>) => ParticleAction;

type Options = NonNullable<ConstructorParameters<typeof SimpleSpread>[0]>;
type Point = [x: number, y: number];

const EPISODES = 300;

// Found by a coordinate search on the mean return.
/** How far ahead, in seconds, an agent looks along its velocity. */
const LEAD = 0.22;
/** Thrust per unit of distance still to go. */
const GAIN = 10;
/** A discrete agent rests this near its goal. */
const NEAR = 0.02;
/** Agents steer apart within this distance. They touch at 0.3. */
const CLEARANCE = 0.45;

function pointsOf(observation: ArrayLike<number>, start: number, count: number): Point[] {
  return Array.from({ length: count }, (_, i) => [observation[start + 2 * i], observation[start + 2 * i + 1]]);
}

/** Thrusts towards an offset, aiming from where the velocity is about to carry the agent, and so braking in time. */
function steer(offset: Point, velocity: Point, continuous: boolean): ParticleAction {
  const [x, y] = offset.map((distance, axis) => distance - LEAD * velocity[axis]);
  if (continuous) return [0, -x, x, -y, y].map((need) => Math.min(Math.max(GAIN * need, 0), 1));
  return argMax([NEAR, -x, x, -y, y]);
}

/** The speaker names the goal. The listener heads for the middle of the landmarks until it has heard. */
function speakerListener(agent: string, observation: ArrayLike<number>, continuous: boolean): ParticleAction {
  if (agent === 'speaker_0') {
    const goal = argMax(Array.from(observation));
    return continuous ? [0, 1, 2].map((word) => Number(word === goal)) : goal;
  }
  const [velocity, ...landmarks] = pointsOf(observation, 0, 4);
  const heard = landmarks.filter((_, word) => observation[8 + word] > 0.5);
  const goals = heard.length > 0 ? heard : landmarks;
  const mean = (axis: number) => goals.reduce((sum, goal) => sum + goal[axis], 0) / goals.length;
  return steer([mean(0), mean(1)], velocity, continuous);
}

/**
 * The cheapest of all the ways to give each agent a landmark: its cost, and the first agent's landmark.
 * Costs are squared distances, which keeps paths from crossing.
 */
function assign([agent, ...others]: Point[], landmarks: Point[]): { cost: number; goal: Point } {
  const choices = landmarks.map((goal) => {
    const left = landmarks.filter((landmark) => landmark !== goal);
    const rest = others.length > 0 ? assign(others, left).cost : 0;
    return { cost: Math.hypot(goal[0] - agent[0], goal[1] - agent[1]) ** 2 + rest, goal };
  });
  return choices[argMax(choices.map(({ cost }) => -cost))];
}

/** Every agent works out the same assignment, and goes to its landmark while keeping clear of the others. */
function spread(observation: ArrayLike<number>, continuous: boolean): ParticleAction {
  const n = observation.length / 6;
  const [velocity] = pointsOf(observation, 0, 1);
  const others = pointsOf(observation, 4 + 2 * n, n - 1);
  let [x, y] = assign([[0, 0], ...others], pointsOf(observation, 4, n)).goal;
  for (const other of others) {
    const [dx, dy] = other.map((distance, axis) => distance - LEAD * velocity[axis]);
    const push = Math.max(CLEARANCE / Math.hypot(dx, dy) - 1, 0);
    x -= push * dx;
    y -= push * dy;
  }
  return steer([x, y], velocity, continuous);
}

function scriptedPolicy(name: MpeTask, { continuousActions = false }: Options): MpePolicy {
  return (agent, observation) =>
    name === 'simple_spread'
      ? spread(observation, continuousActions)
      : speakerListener(agent, observation, continuousActions);
}

/** The return summed over agents, averaged over the episodes of the seeds from 0 up. */
function meanReturn(name: MpeTask, options: Options, policy: MpePolicy): number {
  const env = new MPE_TASKS[name](options);
  const agents = env.possibleAgents;
  let total = 0;
  for (let seed = 0; seed < EPISODES; seed++) {
    // The environment reuses these arrays, so they stay current.
    const { observation } = env.reset({ seed });
    for (let over = false; !over; ) {
      const { reward, truncated } = env.step(Object.fromEntries(agents.map((id) => [id, policy(id, observation[id])])));
      for (const id of agents) total += reward[id];
      over = truncated[agents[0]];
    }
  }
  return total / EPISODES;
}

/** The `meanReturn` of uniformly random actions and of the scripted policy. */
export function baselines(name: MpeTask, options: Options = {}) {
  const { actionSpace } = new MPE_TASKS[name](options);
  const random = new Random('baseline');
  return {
    random: meanReturn(name, options, (agent) => actionSpace[agent].sample(random)),
    scripted: meanReturn(name, options, scriptedPolicy(name, options)),
  };
}
