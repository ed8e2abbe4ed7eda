export { Acrobot } from './acrobot.js';
export { CartPole } from './cartpole.js';
export { MountainCar, MountainCarContinuous } from './mountain-car.js';
export { Pendulum } from './pendulum.js';
