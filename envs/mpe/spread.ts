import { count, parseOptions, z } from '../../src/core/options.js';
import type { Frame } from '../../src/env/env.js';
import { discsAt, draw } from './draw.js';
import { MOVES, ParticleEnv, type ParticleOptions, particleOptions } from './particle-env.js';

const RADIUS = 0.15;
const STIFFNESS = 100;
/** The distance over which a contact's force sets in. */
const SOFTNESS = 1e-3;

interface SimpleSpreadOptions extends ParticleOptions {
  /** The number of agents, and of landmarks. Default 3. */
  n?: number;
  /** The weight of an agent's own collisions in its reward. The team's distances get the rest. Default 0.5. */
  localRatio?: number;
}

const schema = z.strictObject({
  ...particleOptions,
  n: count.max(256).default(3),
  localRatio: z.number().min(0).max(1).default(0.5),
});

/**
 * MPE's simple_spread: `n` agents cover `n` landmarks without colliding. All are penalised by the distance from each
 * landmark to its nearest agent, and each by 1 for every agent that it touches. An agent observes its velocity and
 * position, the offsets of the landmarks and of the other agents, and two zeros for each other agent's message.
 */
export class SimpleSpread extends ParticleEnv {
  private readonly localRatio: number;

  constructor(options?: SimpleSpreadOptions) {
    const { n, localRatio, ...shared } = parseOptions('simple_spread options', schema, options ?? {});
    const agents = Array.from({ length: n }, (_, i) => ({ id: `agent_${i}`, observationSize: 6 * n, choices: MOVES }));
    super({ ...shared, agents, bodies: n, landmarks: n, extras: 0 });
    this.localRatio = localRatio;
  }

  render(): Frame {
    return draw([
      ...discsAt(this.positions, RADIUS, () => [0.35, 0.35, 0.85]),
      ...discsAt(this.landmarks, 0.05, () => [0.25, 0.25, 0.25]),
    ]);
  }

  protected act(): void {
    const { positions, forces, actionValues } = this;
    for (let i = 0; i < actionValues.length; i++) this.thrust(i, actionValues[i]);
    for (let a = 0; a < positions.length; a += 2) {
      for (let b = a + 2; b < positions.length; b += 2) {
        const gap = distance(positions, a, positions, b);
        const depth = (2 * RADIUS - gap) / SOFTNESS;
        // Below a depth of -40 the force is under 1e-18. Between bodies on the same spot, it has no direction.
        if (depth < -40 || gap === 0) continue;
        // A spring on the softplus of the overlap. The depth is at most 300, so its exponential is finite.
        const push = (STIFFNESS * SOFTNESS * Math.log1p(Math.exp(depth))) / gap;
        for (let axis = 0; axis < 2; axis++) {
          const force = push * (positions[a + axis] - positions[b + axis]);
          forces[a + axis] += force;
          forces[b + axis] -= force;
        }
      }
    }
  }

  protected score(): void {
    const { positions, landmarks, localRatio } = this;
    let uncovered = 0;
    for (let landmark = 0; landmark < landmarks.length; landmark += 2) {
      let nearest = Infinity;
      for (let a = 0; a < positions.length; a += 2)
        nearest = Math.min(nearest, distance(positions, a, landmarks, landmark));
      uncovered += nearest;
    }
    for (let a = 0; a < positions.length; a += 2) {
      let collisions = 0;
      for (let b = 0; b < positions.length; b += 2) {
        if (b !== a && distance(positions, a, positions, b) < 2 * RADIUS) collisions++;
      }
      this.rewards[this.possibleAgents[a / 2]] = -(1 - localRatio) * uncovered - localRatio * collisions;
    }
  }

  protected observe(): void {
    const { positions, velocities, landmarks } = this;
    for (let a = 0; a < positions.length; a += 2) {
      const observation = this.observations[a / 2];
      let at = 0;
      for (let i = a; i < a + 2; i++) observation[at++] = velocities[i];
      for (let i = a; i < a + 2; i++) observation[at++] = positions[i];
      for (let i = 0; i < landmarks.length; i++) observation[at++] = landmarks[i] - positions[a + (i % 2)];
      for (let i = 0; i < positions.length; i++) {
        if (i < a || i >= a + 2) observation[at++] = positions[i] - positions[a + (i % 2)];
      }
    }
  }
}

/** The distance between the point whose x is `from[i]` and the one whose x is `to[j]`. */
function distance(from: Float64Array, i: number, to: Float64Array, j: number): number {
  const dx = from[i] - to[j];
  const dy = from[i + 1] - to[j + 1];
  return Math.sqrt(dx * dx + dy * dy);
}
