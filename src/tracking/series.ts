import { mean } from '../core/statistics.js';
import type { GenerationRecord } from '../evolution/strategy.js';

/** A generation as named values, for tools that chart each name. They group charts by what precedes the slash. */
export function seriesOf(record: GenerationRecord): Record<string, number | string> {
  const { generation, memberSteps, steps, seconds, members, eliteFitness, eliteId } = record;
  // One member that diverged would hide the rest.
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
  for (const [slot, { fitness, id, parent, mutation, parameters, hp, metrics }] of members.entries()) {
    const own = { fitness, id, parent, mutation, parameters };
    const add = (name: string, value: number | string | boolean | null): void => {
      if (value !== null) series[`${name}/member_${slot}`] = typeof value === 'boolean' ? Number(value) : value;
    };
    for (const [name, value] of Object.entries(own)) add(name, value);
    for (const [name, value] of Object.entries(hp)) add(`hp.${name}`, value);
    for (const [name, value] of Object.entries(metrics))
      add(Object.hasOwn(own, name) ? `metrics.${name}` : name, value);
  }
  return series;
}
