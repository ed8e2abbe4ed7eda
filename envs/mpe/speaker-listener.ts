import { parseOptions, z } from '../../src/core/options.js';
import type { Random } from '../../src/core/random.js';
import type { Frame } from '../../src/env/env.js';
import { discsAt, draw } from './draw.js';
import { MOVES, ParticleEnv, type ParticleOptions, particleOptions } from './particle-env.js';

/** The colours of the landmarks. */
const COLORS = [
  [0.65, 0.15, 0.15],
  [0.15, 0.65, 0.15],
  [0.15, 0.15, 0.65],
];
const WORDS = 3;
/** Where the goal's index lies in `extras`, after the speaker's last message. */
const GOAL = WORDS;

const schema = z.strictObject(particleOptions);

/**
 * MPE's simple_speaker_listener. The speaker cannot move, and observes the colour of the goal among three landmarks.
 * The listener observes its velocity, each landmark's offset from it, and what the speaker has just said. The reward of
 * both is minus the squared distance from the listener to the goal.
 */
export class SimpleSpeakerListener extends ParticleEnv {
  constructor(options?: ParticleOptions) {
    super({
      ...parseOptions('simple_speaker_listener options', schema, options ?? {}),
      agents: [
        { id: 'speaker_0', observationSize: 3, choices: WORDS },
        { id: 'listener_0', observationSize: 2 + 2 * COLORS.length + WORDS, choices: MOVES },
      ],
      bodies: 1,
      landmarks: COLORS.length,
      extras: WORDS + 1,
    });
  }

  /**
   * Draws the listener in a paler shade of its goal's colour. The speaker has no position, as that would affect
   * nothing.
   */
  render(): Frame {
    const pale = COLORS[this.extras[GOAL]].map((channel) => channel + 0.35);
    return draw([...discsAt(this.positions, 0.075, () => pale), ...discsAt(this.landmarks, 0.04, (i) => COLORS[i])]);
  }

  protected override start(random: Random): void {
    this.extras[GOAL] = random.integer(COLORS.length);
  }

  protected act(): void {
    for (let i = 0; i < WORDS; i++) this.extras[i] = this.actionValues[0][i];
    this.thrust(0, this.actionValues[1]);
  }

  protected score(): void {
    const { positions, landmarks, rewards } = this;
    const goal = 2 * this.extras[GOAL];
    const dx = landmarks[goal] - positions[0];
    const dy = landmarks[goal + 1] - positions[1];
    rewards.speaker_0 = rewards.listener_0 = -(dx * dx + dy * dy);
  }

  protected observe(): void {
    const { positions, velocities, landmarks, extras } = this;
    const speaker = this.observations[0];
    const listener = this.observations[1];
    for (let i = 0; i < 3; i++) speaker[i] = COLORS[extras[GOAL]][i];
    let at = 0;
    for (let i = 0; i < 2; i++) listener[at++] = velocities[i];
    for (let i = 0; i < landmarks.length; i++) listener[at++] = landmarks[i] - positions[i % 2];
    for (let i = 0; i < WORDS; i++) listener[at++] = extras[i];
  }
}
