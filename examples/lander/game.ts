// The game. The page and the trainer both import this file.
import { Box, Dict, Discrete, type Env, Random } from 'finch-rl';
import { type Body, Edge, Polygon, World } from 'planck';

export type Observation = number[];
/** `throttle` is from 0 to 1. `turn` is 0 for left, 1 for neither and 2 for right. */
export type Controls = { throttle: number[]; turn: number };

export const HARDEST = 4;
export const STEP_SECONDS = 0.1;
/** The pad lies around x = 0. Lengths are in metres. */
export const PAD_RADIUS = 1.5;
export const HULL = [
  { x: -0.7, y: -0.4 },
  { x: 0.7, y: -0.4 },
  { x: 0.3, y: 0.5 },
  { x: -0.3, y: 0.5 },
];

const GRAVITY = 3;
const MAX_ACCELERATION = 7;
const TURN_ACCELERATION = 4;
const CRASH_SPEED = 2.5;
const CRASH_ANGLE = 0.5;
const MAX_STEPS = 150;

/** Set a lander down on its pad. Each level starts it 2 m further to the side. Only the ending is rewarded. */
export default class Lander implements Env<Observation, Controls> {
  readonly observationSpace = new Box({ low: -Infinity, high: Infinity, shape: [6] });
  readonly actionSpace = new Dict({ throttle: new Box({ low: 0, high: 1, shape: [1] }), turn: new Discrete(3) });
  ship!: Body;
  private world!: World;
  private readonly level: number;
  private steps = 0;
  private fuel = 0;
  /** The speed at which the lander first touched the ground. */
  private impact: number | undefined;

  constructor({ level = 0 }: { level?: number } = {}) {
    this.level = level;
  }

  reset({ seed = 0 }: { seed?: number } = {}) {
    const random = new Random(seed);
    const x = (2 * this.level + random.uniform(-1, 1)) * (random.uniform() < 0.5 ? -1 : 1);
    // A new world holds no contacts of the last episode, so the seed alone decides this one.
    this.world = new World({ gravity: { x: 0, y: -GRAVITY } });
    this.world.createBody().createFixture(new Edge({ x: -100, y: 0 }, { x: 100, y: 0 }));
    this.ship = this.world.createDynamicBody({
      position: { x, y: 8 },
      angle: random.uniform(-0.2, 0.2),
      linearVelocity: { x: random.uniform(-0.3, 0.3), y: 0 },
      angularDamping: 4,
    });
    this.ship.createFixture(new Polygon(HULL), { density: 1, friction: 1 });
    this.world.on('begin-contact', () => {
      this.impact ??= this.ship.getLinearVelocity().length();
    });
    [this.steps, this.fuel, this.impact] = [0, 0, undefined];
    return { observation: this.look() };
  }

  step({ throttle: [throttle], turn }: Controls) {
    const { ship } = this;
    ship.applyForceToCenter(ship.getWorldVector({ x: 0, y: throttle * MAX_ACCELERATION * ship.getMass() }));
    ship.applyTorque((1 - turn) * TURN_ACCELERATION * ship.getInertia());
    this.world.step(STEP_SECONDS);
    this.fuel += throttle * STEP_SECONDS;

    const { impact, fuel } = this;
    const crashed = impact !== undefined && (impact > CRASH_SPEED || Math.abs(ship.getAngle()) > CRASH_ANGLE);
    const landed = impact !== undefined && !crashed && Math.abs(ship.getPosition().x) < PAD_RADIUS;
    const terminated = impact !== undefined;
    const truncated = ++this.steps >= MAX_STEPS;
    return { observation: this.look(), reward: Number(landed), terminated, truncated, info: { landed, crashed, fuel } };
  }

  /** The place, the velocity, the tilt and the spin, each scaled to about ±1. */
  private look(): Observation {
    const { ship } = this;
    const [place, velocity] = [ship.getPosition(), ship.getLinearVelocity()];
    return [place.x / 4, place.y / 8, velocity.x / 2, velocity.y / 2, 2 * ship.getAngle(), ship.getAngularVelocity()];
  }
}
