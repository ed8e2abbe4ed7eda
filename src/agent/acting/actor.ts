import type { Tensor } from '../../engine/index.js';
import type { Learner, MemberProgram } from '../learning/learner.js';
import { joinAgents, viewsOf } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';
import { ActionScale } from './action-scale.js';
import { RandomActions } from './random-actions.js';
import { traceValue } from './values.js';

/** Traces the algorithm's `act`, and checks what it returns. LSTM states are carried from call to call. */
export function traceAct(tracer: Tracer, rows: number, deterministic: boolean): Record<string, Tensor> {
  const { definition, actionSpace, team } = tracer.structure;
  tracer.lstmStates.source = 'carried';
  const context = { ...tracer.context({ noisy: !deterministic }), deterministic };
  const outputs = team
    ? joinAgents(tracer, 'act', definition.act({ ...context, agents: viewsOf(tracer, rows, team) }), rows, team)
    : tracer.perRow(
        'act',
        definition.act({
          ...context,
          observation: tracer.observation('observation', rows),
          actionMask: tracer.actionMask('actionMask', rows),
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

/** Binds the program of `act` for a number of rows. Each result has its own per-episode state. */
export function actProgram(learner: Learner, rows: number, deterministic: boolean): MemberProgram {
  return learner.unsharedProgram(`act ${rows} ${deterministic}`, (tracer) => {
    const outputs = traceAct(tracer, rows, deterministic);
    if (deterministic) return { action: outputs.action };
    // The critic's LSTM state has to advance through the episode too.
    if (learner.isRecurrent && tracer.structure.definition.value) traceValue(tracer, rows);
    return { ...outputs, ...tracer.lstmStates.outputs };
  });
}

/** Acts on flat batches of a fixed number of rows, and allocates nothing per call. */
export class Actor {
  /** Everything that the algorithm's `act` returned on the last call. */
  readonly outputs: Readonly<Record<string, Float32Array>>;
  private readonly program: MemberProgram;
  private readonly randomActions: RandomActions | undefined;
  private readonly scale: ActionScale;
  private readonly actions: Float32Array;
  /** The member's epsilon schedule, read on each call. Undefined if the actor is deterministic or on-policy. */
  private readonly schedule: { epsilon: number } | undefined;

  constructor(
    learner: Learner,
    private readonly rows: number,
    deterministic: boolean,
  ) {
    this.schedule = deterministic ? undefined : learner.state.replay;
    this.randomActions =
      this.schedule &&
      new RandomActions(learner.actionSpace, rows, learner.numericHp('randomHold') ?? 1, learner.random);
    this.program = actProgram(learner, rows, deterministic);
    this.outputs = this.program.outputs;
    this.scale = new ActionScale(learner.actionSpace);
    this.actions = new Float32Array(rows * learner.actionSpace.size);
  }

  /** Returns the actions in the environment's units. The array is reused by the next call. */
  act(observations: Float32Array, actionMasks: Float32Array, epsilon = this.schedule?.epsilon ?? 0): Float32Array {
    const { program } = this;
    program.data.observation?.set(observations);
    program.data.actionMask?.set(actionMasks);
    program.run();
    this.scale.toEnv(this.outputs.action, this.actions);
    if (epsilon > 0) this.randomActions?.apply(this.actions, actionMasks, epsilon);
    return this.actions;
  }

  /** The names of the networks that acting reads. */
  get networks(): MemberProgram['networks'] {
    return this.program.networks;
  }

  /** The state that lasts for an episode, such as an LSTM's, by name. The arrays are not copies. */
  get episodeState(): MemberProgram['episodeState'] {
    return this.program.episodeState;
  }

  /** Copies in another actor's per-episode state, skipping arrays whose length differs. */
  resume(episodeState: MemberProgram['episodeState']): void {
    for (const [name, array] of Object.entries(this.episodeState))
      if (episodeState[name]?.length === array.length) array.set(episodeState[name]);
  }

  /** Resets a row's per-episode state, such as correlated noise or an LSTM's state. */
  startEpisode(row: number): void {
    this.randomActions?.startEpisode(row);
    for (const name in this.episodeState) {
      const array = this.episodeState[name];
      const width = array.length / this.rows;
      array.fill(0, row * width, (row + 1) * width);
    }
  }
}
