// Regression for PB2: a Gaussian process whose function drifts with time (Bogunovic et al. 2016).

export interface Point {
  time: number;
  position: readonly number[];
}

/** The parameters of the covariance function. They assume values of unit variance. */
export interface Kernel {
  /** The length scale of the squared-exponential kernel over positions. */
  lengthScale: number;
  /** The share of the function's variance that is new after one unit of time. */
  forgetting: number;
  /** The variance of an observation's error. */
  noise: number;
}

function dot(a: readonly number[], b: readonly number[], length: number): number {
  let total = 0;
  for (let i = 0; i < length; i++) total += a[i] * b[i];
  return total;
}

/** Takes observations one at a time, each adding a row to the Cholesky factor of their covariance. */
export class GaussianProcess {
  logLikelihood = 0;
  private readonly points: Point[] = [];
  private readonly factor: number[][] = [];
  /** L⁻¹y, where L is `factor` and y holds the observed values. */
  private readonly whitened: number[] = [];

  constructor(readonly kernel: Kernel) {}

  observe(point: Point, value: number): void {
    const { mean, variance, solved } = this.posterior(point);
    const deviation = Math.sqrt(variance + this.kernel.noise);
    const residual = (value - mean) / deviation;
    this.points.push(point);
    this.factor.push([...solved, deviation]);
    this.whitened.push(residual);
    this.logLikelihood -= residual ** 2 / 2 + Math.log(deviation * Math.sqrt(2 * Math.PI));
  }

  predict(point: Point): { mean: number; deviation: number } {
    const { mean, variance } = this.posterior(point);
    return { mean, deviation: Math.sqrt(variance) };
  }

  private posterior(point: Point): { mean: number; variance: number; solved: number[] } {
    const solved: number[] = [];
    for (const [i, row] of this.factor.entries())
      solved.push((this.covariance(point, this.points[i]) - dot(row, solved, i)) / row[i]);
    const variance = Math.max(0, 1 - dot(solved, solved, solved.length));
    return { mean: dot(solved, this.whitened, solved.length), variance, solved };
  }

  private covariance(a: Point, b: Point): number {
    const { lengthScale, forgetting } = this.kernel;
    let squares = 0;
    for (let i = 0; i < a.position.length; i++) squares += (a.position[i] - b.position[i]) ** 2;
    return Math.exp((Math.log(1 - forgetting) * Math.abs(a.time - b.time) - squares / lengthScale ** 2) / 2);
  }
}

const KERNELS = [0.2, 0.4, 0.8, 1.6].flatMap((lengthScale) =>
  [0.01, 0.1, 0.4].flatMap((forgetting) => [0.05, 0.25, 0.75].map((noise) => ({ lengthScale, forgetting, noise }))),
);

/** Fits a process for each kernel in a grid, and returns the one with the highest likelihood. */
export function fitProcess(observations: readonly (Point & { value: number })[]): GaussianProcess {
  const fitted = KERNELS.map((kernel) => {
    const model = new GaussianProcess(kernel);
    for (const observation of observations) model.observe(observation, observation.value);
    return model;
  });
  return fitted.reduce((best, model) => (model.logLikelihood > best.logLikelihood ? model : best));
}
