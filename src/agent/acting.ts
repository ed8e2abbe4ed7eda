import { ActionScale } from './action-scale.js';
import type { Learner, Routine } from './learner.js';

/** The program of `act` for a number of rows. It is the same function for each use, so it is built in one place. */
export function actRoutine(learner: Learner, rows: number, deterministic: boolean): Routine {
  return learner.routine(`act ${rows} ${deterministic}`, (graph) => {
    const { definition, actionSpace } = graph.structure;
    const observation = graph.observation('observation', rows);
    const actionMask = graph.actionMask('actionMask', rows);
    const outputs = graph.perRow(
      'act',
      definition.act({ ...graph.context(), observation, actionMask, deterministic }),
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
  private readonly scale: ActionScale;
  private readonly actions: Float32Array;

  constructor(learner: Learner, rows: number, deterministic: boolean) {
    this.routine = actRoutine(learner, rows, deterministic);
    this.outputs = this.routine.outputs;
    this.scale = new ActionScale(learner.actionSpace);
    this.actions = new Float32Array(rows * learner.actionSpace.size);
  }

  /** The actions in the environment's units. The array is reused by the next call. */
  act(observations: Float32Array, actionMasks: Float32Array): Float32Array {
    const { routine } = this;
    routine.data.observation?.set(observations);
    routine.data.actionMask?.set(actionMasks);
    routine.run();
    this.scale.toEnv(this.outputs.action, this.actions);
    return this.actions;
  }
}
