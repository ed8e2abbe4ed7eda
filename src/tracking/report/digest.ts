import { bestOf, type GenerationRecord, type MemberRecord } from '../../evolution/strategy.js';
import { type Generation, HIDDEN, HP, type PageData, SIZE, type Spread, spreadOf, type Trait } from './data.js';

/** More digits than a page shows would double its size. */
const rounded = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(6)));

function changesOf(member: MemberRecord, parent: MemberRecord | undefined): [string, Trait][] {
  const changes: [string, Trait][] = [];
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
  // The copy of the best that stands in for a diverged member can be a parent without ever being recorded.
  const unrecorded = fitnesses.includes(-Infinity) ? bestOf(fitnesses) : -1;
  return members.map(({ id, parent }) => slots.get(id) ?? slots.get(parent) ?? unrecorded);
}

function generationOf(record: GenerationRecord, before: readonly MemberRecord[]): Generation {
  const { memberSteps, steps, seconds, eliteFitness, members } = record;
  const from = originsOf(members, before);
  const generation: Generation = {
    ...{ memberSteps, steps, seconds, from },
    eliteFitness: rounded(eliteFitness),
    ids: members.map(({ id }) => id),
    fitness: members.map(({ fitness }) => rounded(fitness)),
    mutations: {},
    changes: {},
    metrics: Object.fromEntries(
      [...new Set(members.flatMap(({ metrics }) => Object.keys(metrics)))].flatMap((name) => {
        const spread = spreadOf(members.map(({ metrics }) => metrics[name]));
        return spread ? [[name, spread.map(rounded) as Spread]] : [];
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

/** The generation in which the elite took the title. 0 before the first. */
export function bestGeneration(history: readonly GenerationRecord[]): number {
  const { eliteId, eliteFitness } = history.at(-1) ?? {};
  let index = history.length - 1;
  while (history[index - 1]?.eliteId === eliteId && index > 0 && history[index - 1].eliteFitness === eliteFitness)
    index--;
  return index + 1;
}

/** JSON that can stand in a script element: nothing in it can end the element or open a comment. */
function inertJson(value: unknown): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[<\u2028\u2029]/g, escaped);
}

/** A growing history as the page takes it. Each generation is worked out once, so that a rewrite costs little. */
export class Digest {
  private readonly texts: string[] = [];
  private readonly origins: number[][] = [];

  /** The page's data as JSON. `history` must start with the one that was given last. */
  json(history: readonly GenerationRecord[], rest: Omit<PageData, 'generations' | 'line'>): string {
    for (let index = this.texts.length; index < history.length; index++) {
      const generation = generationOf(history[index], history[index - 1]?.members ?? []);
      this.texts.push(inertJson(generation));
      this.origins.push(generation.from);
    }
    return `${inertJson({ ...rest, line: this.lineOf(history) }).slice(0, -1)},"generations":[${this.texts.join()}]}`;
  }

  private lineOf(history: readonly GenerationRecord[]): PageData['line'] {
    const line: PageData['line'] = [];
    let generation = bestGeneration(history);
    const crowned = history[generation - 1];
    let slot = crowned?.members.findIndex(({ id }) => id === crowned.eliteId) ?? -1;
    for (; slot >= 0; slot = this.origins[--generation][slot]) {
      const metrics = Object.entries(history[generation - 1].members[slot].metrics);
      line.push({ generation, slot, metrics: Object.fromEntries(metrics.map(([name, x]) => [name, rounded(x)])) });
    }
    return line.reverse();
  }
}
