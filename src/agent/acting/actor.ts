import type { Tensor } from '../../engine/index.js';
import type { Learner, Routine } from '../learning/learner.js';
import { joinAgents, viewsOf } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';
import { ActionScale } from './action-scale.js';
import { RandomActions } from './random-actions.js';
import { traceValue } from './values.js';

/** All that the algorithm's `act` returns, checked. Its LSTMs carry their states from call to call. */
export function traceAct(graph: Tracer, rows: number, deterministic: boolean): Record<string, Tensor> {
  const { definition, actionSpace, team: seats } = graph.structure;
  graph.memories.source = 'carried';
  const context = { ...graph.context({ noisy: !deterministic }), deterministic };
  const outputs = seats
    ? joinAgents(graph, 'act', definition.act({ ...context, agents: viewsOf(graph, rows, seats) }), rows, seats)
    : graph.perRow(
        'act',
        definition.act({
          ...context,
          observation: graph.observation('observation', rows),
          actionMask: graph.actionMask('actionMask', rows),
        }),
        rows,
      );
  if (outputs.action?.size !== rows * actionSpace.size) {
    const got = outputs.action ? `shape [${outputs.action.shape}]` : 'none';
    throw new TypeError(
      `${definition.name}.act() must return an action of shape [${rows}, ${actionSpace.size}] for ${actionSpace}, got ${got}`,
    );
  }
  return outputs;
}

/** The program of `act` for a number of rows, with a state of its own. */
export function actRoutine(learner: Learner, rows: number, deterministic: boolean): Routine {
  return learner.ownRoutine(`act ${rows} ${deterministic}`, (graph) => {
    const outputs = traceAct(graph, rows, deterministic);
    if (deterministic) return { action: outputs.action };
    // The critic's memory has to follow the episode too.
    if (learner.isRecurrent && graph.structure.definition.value) traceValue(graph, rows);
    return { ...outputs, ...graph.memories.outputs };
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

  /** Those that it acts with. */
  get networks(): Routine['networks'] {
    return this.routine.networks;
  }

  /** What the rows carry through their episodes, by name. Not a copy. */
  get carried(): Routine['carried'] {
    return this.routine.carried;
  }

  /** Takes over what another actor carried, as far as it fits. */
  resume(carried: Routine['carried']): void {
    for (const [name, array] of Object.entries(this.carried))
      if (carried[name]?.length === array.length) array.set(carried[name]);
  }

  /** Forgets what a row carried through its episode, such as correlated noise or an LSTM's state. */
  startEpisode(row: number): void {
    this.randomActions?.startEpisode(row);
    for (const name in this.carried) {
      const array = this.carried[name];
      const width = array.length / this.rows;
      array.fill(0, row * width, (row + 1) * width);
    }
  }
}
