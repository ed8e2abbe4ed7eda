export { Acrobot } from './acrobot.js';
export { CartPole, type CartPoleOptions } from './cartpole.js';
export { MountainCar, MountainCarContinuous, type MountainCarOptions } from './mountain-car.js';
export { Pendulum, type PendulumOptions } from './pendulum.js';
