import { ActionScale } from './action-scale.js';
import type { Learner, Routine } from './learner.js';
import { RandomActions } from './random-actions.js';

/** The program of `act` for a number of rows. It is the same function for each use, so it is built in one place. */
export function actRoutine(learner: Learner, rows: number, deterministic: boolean): Routine {
  return learner.routine(`act ${rows} ${deterministic}`, (graph) => {
    const { definition, actionSpace } = graph.structure;
    const observation = graph.observation('observation', rows);
    const actionMask = graph.actionMask('actionMask', rows);
    const outputs = graph.perRow(
      'act',
      definition.act({ ...graph.context({ noisy: !deterministic }), observation, actionMask, deterministic }),
      rows,
    );
    if (outputs.action?.size !== rows * actionSpace.size) {
      const got = outputs.action ? `shape [${outputs.action.shape}]` : 'none';
      throw new TypeError(
        `${definition.name}.act() must return an action of shape [${rows}, ${actionSpace.size}] for ${actionSpace}, got ${got}`,
      );
    }
    return deterministic ? { action: outputs.action } : outputs;
  });
}

/** Acts on flat batches of a fixed number of rows, and allocates nothing per call. */
export class Actor {
  /** All that the algorithm's `act` returned on the last call. */
  readonly outputs: Readonly<Record<string, Float32Array>>;
  private readonly routine: Routine;
  private readonly randomActions: RandomActions | undefined;
  private readonly scale: ActionScale;
  private readonly actions: Float32Array;
  /** An exploring member's own schedule, read on each call. */
  private readonly schedule: { epsilon: number } | undefined;

  constructor(
    learner: Learner,
    private readonly rows: number,
    deterministic: boolean,
  ) {
    this.schedule = deterministic ? undefined : learner.state.replay;
    this.randomActions =
      this.schedule && new RandomActions(learner.actionSpace, rows, learner.setting('randomHold') ?? 1, learner.random);
    this.routine = actRoutine(learner, rows, deterministic);
    this.outputs = this.routine.outputs;
    this.scale = new ActionScale(learner.actionSpace);
    this.actions = new Float32Array(rows * learner.actionSpace.size);
  }

  /** The actions in the environment's units. The array is reused by the next call. */
  act(observations: Float32Array, actionMasks: Float32Array, epsilon = this.schedule?.epsilon ?? 0): Float32Array {
    const { routine } = this;
    routine.data.observation?.set(observations);
    routine.data.actionMask?.set(actionMasks);
    routine.run();
    this.scale.toEnv(this.outputs.action, this.actions);
    if (epsilon > 0) this.randomActions?.apply(this.actions, actionMasks, epsilon);
    return this.actions;
  }

  /** Forgets what a row carried through its episode, such as correlated noise. */
  startEpisode(row: number): void {
    this.randomActions?.startEpisode(row);
    for (const array of this.routine.carried) {
      const width = array.length / this.rows;
      array.fill(0, row * width, (row + 1) * width);
    }
  }
}
