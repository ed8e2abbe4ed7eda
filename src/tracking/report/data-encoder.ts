import { argMax } from '../../core/statistics.js';
import type { GenerationRecord, MemberRecord } from '../../evolution/strategy.js';
import { archivedName } from '../../training/self-play/league.js';
import {
  type GenerationData,
  HIDDEN,
  HP,
  type MinMedianMax,
  minMedianMax,
  type PageData,
  type Scalar,
  SIZE,
} from './data.js';
import { envChangesOf } from './env-changes.js';

/** Rounds to six digits. Full precision would double the page's size, and is never shown. */
export const rounded = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(6)));

function changesOf(member: MemberRecord, parent: MemberRecord | undefined): [string, Scalar][] {
  const changes: [string, Scalar][] = [];
  for (const name in member.hp) {
    const value = member.hp[name];
    if (value === parent?.hp[name]) continue;
    changes.push([HP + name, typeof value === 'number' && Number.isFinite(value) ? rounded(value) : String(value)]);
  }
  for (const [name, widths] of Object.entries(member.hidden)) {
    if (widths.join() !== (parent?.hidden[name] ?? []).join()) changes.push([HIDDEN + name, widths.join('×')]);
  }
  if (member.parameters !== parent?.parameters) changes.push([SIZE, member.parameters]);
  return changes;
}

function originsOf(members: readonly MemberRecord[], before: readonly MemberRecord[]): number[] {
  const slots = new Map<number | null, number>(before.map(({ id }, slot) => [id, slot]));
  const fitnesses = before.map(({ fitness }) => fitness);
  // A diverged member is replaced by a copy of the best one. That copy can become a parent without being recorded, so
  // an unknown parent is attributed to the best member.
  const unrecorded = fitnesses.includes(-Infinity) ? argMax(fitnesses) : -1;
  return members.map(({ id, parent }) => slots.get(id) ?? slots.get(parent) ?? unrecorded);
}

function generationOf(record: GenerationRecord, before: readonly MemberRecord[]): GenerationData {
  const { memberSteps, steps, seconds, eliteFitness, members } = record;
  const from = originsOf(members, before);
  const generation: GenerationData = {
    ...{ memberSteps, steps, seconds, from },
    eliteFitness: rounded(eliteFitness),
    ids: members.map(({ id }) => id),
    fitness: members.map(({ fitness }) => rounded(fitness)),
    mutations: {},
    changes: {},
    metrics: Object.fromEntries(
      [...new Set(members.flatMap(({ metrics }) => Object.keys(metrics)))].flatMap((name) => {
        const stats = minMedianMax(members.map(({ metrics }) => metrics[name]));
        return stats ? [[name, stats.map(rounded) as MinMedianMax]] : [];
      }),
    ),
  };
  for (const [slot, member] of members.entries()) {
    if (member.mutation !== 'none') generation.mutations[slot] = member.mutation;
    const changes = changesOf(member, before[from[slot]]);
    if (changes.length > 0) generation.changes[slot] = Object.fromEntries(changes);
  }
  return generation;
}

/**
 * Whether a generation made a new elite. For a record without `newElite` it is inferred. A member can succeed its own
 * earlier state, and then keeps its id, but only as the fittest of its generation. Any other change of fitness comes
 * from scoring the same elite again. In self-play, the ratings name a new elite after its generation.
 */
function hasNewElite(record: GenerationRecord, before: GenerationRecord): boolean {
  const { generation, eliteId, eliteFitness, members, league } = record;
  if (record.newElite !== undefined) return record.newElite;
  if (league) return archivedName({ generation }) in league.ratings;
  if (eliteId !== before.eliteId) return true;
  const member = members.find(({ id }) => id === eliteId);
  if (!member || eliteFitness === before.eliteFitness) return false;
  return !members.some(({ fitness }) => fitness > member.fitness);
}

/** The generation in which the current elite became the elite. 0 if no generation has finished. */
export function bestGeneration(history: readonly GenerationRecord[]): number {
  return history.findLastIndex((record, index) => index === 0 || hasNewElite(record, history[index - 1])) + 1;
}

/** JSON that is safe inside a script element: nothing in it can close the element or open a comment. */
export function scriptSafeJson(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[<\u2028\u2029]/g, escaped);
}

/** Encodes a growing history as the page's data. Each generation is encoded once, so rewriting a report is cheap. */
export class PageDataEncoder {
  private readonly encodedGenerations: string[] = [];
  private readonly origins: number[][] = [];

  /** The page's data as JSON. `history` must extend the history of the previous call. */
  json(history: readonly GenerationRecord[], rest: Omit<PageData, 'generations' | 'line' | 'league'>): string {
    for (let index = this.encodedGenerations.length; index < history.length; index++) {
      const generation = generationOf(history[index], history[index - 1]?.members ?? []);
      const envChanges = envChangesOf(history[index], history[index - 1]);
      if (envChanges.length > 0) generation.envChanges = envChanges;
      this.encodedGenerations.push(scriptSafeJson(generation));
      this.origins.push(generation.from);
    }
    return `${scriptSafeJson({ ...rest, line: this.eliteLineOf(history), league: history.at(-1)?.league }).slice(0, -1)},"generations":[${this.encodedGenerations.join()}]}`;
  }

  private eliteLineOf(history: readonly GenerationRecord[]): PageData['line'] {
    const line: PageData['line'] = [];
    let generation = bestGeneration(history);
    const best = history[generation - 1];
    let slot = best?.members.findIndex(({ id }) => id === best.eliteId) ?? -1;
    for (; slot >= 0; slot = this.origins[--generation][slot]) {
      const metrics = Object.entries(history[generation - 1].members[slot].metrics);
      line.push({ generation, slot, metrics: Object.fromEntries(metrics.map(([name, x]) => [name, rounded(x)])) });
    }
    return line.reverse();
  }
}
