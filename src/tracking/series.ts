import { mean } from '../core/statistics.js';
import type { GenerationRecord } from '../evolution/strategy.js';

/**
 * Flattens a generation into named values for W&B and TensorBoard, which chart each name and group the charts by the
 * text before the slash.
 */
export function seriesOf(record: GenerationRecord): Record<string, number | string> {
  const { generation, memberSteps, steps, seconds, members, eliteFitness, eliteId } = record;
  // Diverged members are left out, since one of them would make the mean -Infinity.
  const scores = members.map((member) => member.fitness).filter(Number.isFinite);
  const series: Record<string, number | string> = {
    'run/generation': generation,
    'run/memberSteps': memberSteps,
    'run/stepsPerSecond': seconds > 0 ? steps / seconds : 0,
    'run/eliteId': eliteId,
    'fitness/elite': eliteFitness,
    'fitness/best': Math.max(...scores),
    'fitness/mean': mean(scores),
  };
  // In self-play, the user's own opponents are rated on the scale of the fitnesses.
  for (const [name, rating] of Object.entries(record.league?.ratings ?? {}))
    if (name.startsWith('opponent ')) series[`fitness/${name.replace(' ', '_')}`] = rating;
  for (const [slot, { fitness, id, parent, mutation, parameters, hp, metrics }] of members.entries()) {
    const fields = { fitness, id, parent, mutation, parameters };
    const add = (name: string, value: number | string | boolean | null): void => {
      if (value !== null) series[`${name}/member_${slot}`] = typeof value === 'boolean' ? Number(value) : value;
    };
    for (const [name, value] of Object.entries(fields)) add(name, value);
    for (const [name, value] of Object.entries(hp)) add(`hp.${name}`, value);
    for (const [name, value] of Object.entries(metrics))
      add(Object.hasOwn(fields, name) ? `metrics.${name}` : name, value);
  }
  return series;
}
