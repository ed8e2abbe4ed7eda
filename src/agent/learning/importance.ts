// Makes another member's rollout one that this member can learn from, as in decoupled PPO (Hilton et al., 2021): the
// loss compares the policy with the learner's own at the start of the update, and each row is weighted for who acted.
import type { Rollout } from '../../buffers/rollout.js';
import type { Tensor } from '../../engine/index.js';
import { mapRows, traceValue } from '../acting/values.js';
import { MEMORY, NEXT_MEMORY } from '../tracing/network-call.js';
import { actionViewsOf, joinAgents } from '../tracing/team.js';
import type { Tracer } from '../tracing/tracer.js';
import type { Learner, MemberProgram } from './learner.js';

/** The column of a rollout's `outputs`, and the field of a batch, that holds the importance weights. */
export const IMPORTANCE = 'importanceWeight';
/** Weights are truncated here, which bounds their variance. */
const MAX_WEIGHT = 2;

function traceLogProb(tracer: Tracer, rows: number): Tensor {
  const { definition, team, actionSpace } = tracer.structure;
  const context = tracer.context();
  if (team) {
    const results = definition.logProb?.({ ...context, agents: actionViewsOf(tracer, rows, team) });
    return joinAgents(tracer, 'logProb', results, rows, team).logProb;
  }
  const result = definition.logProb?.({
    ...context,
    observation: tracer.observation('observation', rows),
    actionMask: tracer.actionMask('actionMask', rows),
    action: tracer.data('action', [rows, actionSpace.size]),
  });
  const { logProb } = tracer.perRow('logProb', { logProb: result }, rows);
  if (logProb.size === rows) return logProb;
  throw new TypeError(`${definition.name}.logProb() must return one number per row, got shape [${logProb.shape}]`);
}

/** Corrects the successive rollouts of one other member. A recurrent learner follows them with an LSTM state of its own. */
export class ImportanceSampler {
  private program: MemberProgram | undefined;

  constructor(private readonly learner: Learner) {}

  /** The rollout with the learner's own `logProb` and LSTM states, and the importance weights. */
  correct(rollout: Rollout): Rollout {
    const { logProb: acted, action } = rollout.outputs;
    const columns = { observation: rollout.observations, actionMask: rollout.actionMasks, action };
    const own = this.learner.isRecurrent
      ? this.stepThrough(rollout, columns)
      : { logProb: mapRows(this.learner, 'logProb', traceLogProb, columns) };
    const weights = new Float32Array(acted.length);
    for (let i = 0; i < weights.length; i++) {
      // An action that the learner could not have taken has no weight, and no infinity reaches the loss.
      if (Number.isFinite(own.logProb[i])) weights[i] = Math.min(MAX_WEIGHT, Math.exp(own.logProb[i] - acted[i]));
      else own.logProb[i] = acted[i];
    }
    const kept = Object.entries(rollout.outputs).filter(
      ([name]) => !name.startsWith(MEMORY) && !name.startsWith(NEXT_MEMORY),
    );
    return { ...rollout, outputs: { ...Object.fromEntries(kept), ...own, [IMPORTANCE]: weights } };
  }

  private stepThrough(rollout: Rollout, columns: Record<string, Float32Array>): Record<string, Float32Array> {
    const { numEnvs, terminated, truncated } = rollout;
    const steps = rollout.rewards.length / numEnvs;
    this.program ??= this.startProgram(rollout);
    const { data, outputs, episodeState, run } = this.program;
    const own = Object.entries(outputs).map(([name, { length }]) => [name, new Float32Array(steps * length)] as const);
    for (let step = 0; step < steps; step++) {
      for (const [name, input] of Object.entries(data as Record<string, Float32Array>))
        input.set(columns[name].subarray(step * input.length, (step + 1) * input.length));
      run();
      for (const [name, column] of own) column.set(outputs[name], step * outputs[name].length);
      for (let env = 0, row = step * numEnvs; env < numEnvs; env++, row++) {
        if (!terminated[row] && !truncated[row]) continue;
        for (const state of Object.values(episodeState))
          state.fill(0, (env * state.length) / numEnvs, ((env + 1) * state.length) / numEnvs);
      }
    }
    return Object.fromEntries(own);
  }

  /** The first rollout may start within episodes. The actor's LSTM states then stand in for the learner's, if they fit. */
  private startProgram({ numEnvs, outputs, rewards }: Rollout): MemberProgram {
    const program = this.learner.unsharedProgram(`logProb ${numEnvs} carried`, (tracer) => {
      tracer.lstmStates.source = 'carried';
      const logProb = traceLogProb(tracer, numEnvs);
      if (tracer.structure.definition.value) traceValue(tracer, numEnvs);
      return { logProb, ...tracer.lstmStates.outputs };
    });
    for (const [name, state] of Object.entries(program.episodeState))
      if (outputs[name]?.length * numEnvs === state.length * rewards.length)
        state.set(outputs[name].subarray(0, state.length));
    return program;
  }
}

/** A member's own rollout, in which every row has the weight 1. */
export function withUnitWeights(rollout: Rollout): Rollout {
  return {
    ...rollout,
    outputs: { ...rollout.outputs, [IMPORTANCE]: new Float32Array(rollout.outputs.logProb.length).fill(1) },
  };
}
