// Hyperparameters that follow a fixed schedule, such as the one that a run's elite went through.
import { type Hyperparameters, isTunable, parseHyperparameters } from '../agent/algorithm/hyperparameters.js';
import type { Member } from '../agent/member/member.js';
import { parseOptions, whole, z } from '../core/options.js';
import { foldName, suggest } from '../core/text.js';
import type { EvolutionContext, GenerationRecord, MemberRecord } from './strategy.js';

/** Each point gives the values that hold from that many of a member's training steps on. */
export const pointsSchema = z.array(z.strictObject({ steps: whole, values: z.record(z.string(), z.number()) }));

type SchedulePoint = z.output<typeof pointsSchema>[number];

const OWNER = 'the hyperparameter schedule';

/** A mutation strategy that sets every member's hyperparameters from a schedule, between generations. */
export class ScheduledMutations {
  readonly options: { readonly points: readonly SchedulePoint[] };

  constructor(options: { points?: SchedulePoint[] }) {
    const { points } = parseOptions(OWNER, z.strictObject({ points: pointsSchema }), options);
    this.options = { points: points.toSorted((a, b) => a.steps - b.steps) };
  }

  /** The values after `steps` steps, under the algorithm's own names. Throws if the algorithm can't take one of them. */
  valuesAt({ algorithm: { hyperparameters }, state }: Member, steps: number): Hyperparameters {
    const names = Object.keys(hyperparameters).filter((name) => isTunable(hyperparameters[name]));
    const values: Hyperparameters = {};
    for (const point of this.options.points.filter((each) => each.steps <= steps)) {
      const entries = Object.entries(point.values).map(([given, value]) => {
        const name = names.find((known) => foldName(known) === foldName(given));
        if (!name) throw new TypeError(`${OWNER}: ${given} can't change during a run. ${suggest(given, names)}`);
        if (state.schedules?.[name]) throw new TypeError(`${OWNER}: ${given} already has a schedule, in hp`);
        return [name, value];
      });
      Object.assign(values, parseHyperparameters(OWNER, 'values', hyperparameters, Object.fromEntries(entries)));
    }
    return values;
  }

  mutate(population: readonly Member[], { history }: EvolutionContext): Member[] {
    const values = this.valuesAt(population[0], history.at(-1)?.memberSteps ?? 0);
    return population.map((member) => member.copy({ ...member.state, hp: { ...member.state.hp, ...values } }));
  }
}

/** The values of `names` along the elite's line of descent. `rate` is how many steps each of a member's own counts for. */
export function eliteSchedule(history: readonly GenerationRecord[], names: string[], rate: number): SchedulePoint[] {
  const points: SchedulePoint[] = [];
  let ids = [history.at(-1)?.eliteId];
  for (let at = history.length - 1; at >= 0; at--) {
    const byId = new Map<unknown, MemberRecord>(history[at].members.map((member) => [member.id, member]));
    const member = byId.get(ids.find((id) => byId.has(id)));
    if (!member) continue;
    const values = Object.fromEntries(names.map((name) => [name, Number(member.hp[name])]));
    points.unshift({ steps: rate * (history[at - 1]?.memberSteps ?? 0), values });
    ids = [member.id, member.parent ?? undefined];
  }
  return points.filter(({ values }, i) => i === 0 || names.some((name) => values[name] !== points[i - 1].values[name]));
}
