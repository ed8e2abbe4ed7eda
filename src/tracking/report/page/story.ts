// What evolution did, in sentences and in tables.
import { HP, type PageData, SIZE, spreadOf } from '../data.js';
import { el, key, section, table } from './dom.js';
import { describeMutation, type Family, KIND_NAMES, KINDS, type Life, shapeOf } from './family.js';
import { counted, listed, short } from './format.js';

const scoreOf = ({ fitness }: Life): string => (fitness === null ? 'diverged' : short(fitness));
const mutationOf = (life: Life): HTMLElement => key(`dot ${life.kind}`, describeMutation(life));

function descent({ lives, line, evolved }: Family): string[] {
  if (!evolved) return lives.length > 1 ? ['No member was copied or mutated: each trained on its own.'] : [];
  const [founder] = line;
  const mutated = line.filter(({ mutation }) => mutation);
  const kinds = KINDS.flatMap((kind) => {
    const count = mutated.filter((life) => life.kind === kind).length;
    return count > 0 ? `${count} ${KIND_NAMES[kind].toLowerCase()}` : [];
  });
  const peers = lives[founder.generation - 1];
  const rank = 1 + peers.filter(({ fitness }) => (fitness ?? -Infinity) > (founder.fitness ?? -Infinity)).length;
  const start = founder.id === line[line.length - 1].id ? 'It' : `It descends from #${founder.id}, which`;
  const sentences =
    line.length === 1
      ? []
      : [
          `${start} ranked ${rank} of ${peers.length} at first. Its line had ${mutated.length === 0 ? 'no mutation' : `${counted(mutated.length, 'mutation')}: ${listed(kinds)}`}.`,
        ];
  const takeover = lives.find((row) => row.every((life) => life.founder === row[0].founder));
  const left = new Set(lives[lives.length - 1].map((life) => life.founder)).size;
  if (peers.length === 1) return sentences;
  return [
    ...sentences,
    takeover
      ? `From generation ${takeover[0].generation} on, every member descends from #${lives[0][takeover[0].founder].id}.`
      : `${left} of the first ${peers.length} members still have descendants.`,
  ];
}

function drift({ line, varying }: Family): string[] {
  const [first, elite] = [line[0], line[line.length - 1]];
  const moves = varying
    .filter((trait) => trait.startsWith(HP) && first.traits[trait] !== elite.traits[trait])
    .map((trait) => `${trait.slice(HP.length)} from ${short(first.traits[trait])} to ${short(elite.traits[trait])}`);
  if (shapeOf(first) !== shapeOf(elite)) moves.push(`the hidden layers from ${shapeOf(first)} to ${shapeOf(elite)}`);
  else if (first.traits[SIZE] !== elite.traits[SIZE])
    moves.push(`the parameters from ${short(first.traits[SIZE])} to ${short(elite.traits[SIZE])}`);
  return moves.length > 0 ? [`Along its line, evolution took ${listed(moves)}.`] : [];
}

export function storySection({ generations }: PageData, family: Family): HTMLElement | undefined {
  const { lives, line, varying } = family;
  const elite = line.at(-1);
  if (!elite) return undefined;
  const median = (row: Life[]): string => short(spreadOf(row.map(({ fitness }) => fitness))?.[1]);
  const values = varying
    .filter((trait) => trait.startsWith(HP))
    .map((trait) => [trait.slice(HP.length), short(elite.traits[trait])]);
  if (shapeOf(elite)) values.push(['layers', shapeOf(elite)]);
  const fitness = generations.at(-1)?.eliteFitness;
  const sentences = [
    `The elite is #${elite.id} as it was in generation ${elite.generation}, with a fitness of ${short(fitness)}${fitness === elite.fitness ? '' : ' on fresh episodes'}.`,
    ...descent(family),
    ...drift(family),
  ];
  if (lives.length > 1)
    sentences.push(`The median fitness went from ${median(lives[0])} to ${median(lives[lives.length - 1])}.`);
  return section(
    'story',
    'What evolution did',
    undefined,
    el('ul', '', ...sentences.map((sentence) => el('li', '', sentence))),
    values.length > 0 &&
      el(
        'div',
        'chips',
        'The elite has',
        ...values.map(([name, value]) => el('span', '', `${name} `, el('b', '', value))),
      ),
  );
}

export function lineSection({ line }: Family): HTMLElement {
  const rows = line
    .filter(({ mutation }) => mutation)
    .map((life) => [String(life.generation), mutationOf(life), life.origin && scoreOf(life.origin), scoreOf(life)]);
  const lead =
    rows.length > 0
      ? 'Fitness is that of the generation before and after, so it includes training.'
      : 'There were none.';
  return section(
    'line',
    'Mutations in the elite’s line',
    lead,
    rows.length > 0 && table(['Generation', 'Mutation', 'Before', 'After'], rows, 2),
  );
}

/** The member that elitism keeps is left out: it is the best, and never mutated, so it would flatter "none". */
export function outcomesSection({ lives }: Family): HTMLElement {
  const tried = lives.flat().filter(({ origin, id, mutation }) => origin && (mutation || origin.id !== id));
  const rows = KINDS.flatMap((kind) => {
    const all = tried.filter((life) => life.kind === kind);
    const judged = all.filter(({ generation }) => generation < lives.length);
    const share =
      judged.length > 0
        ? `${Math.round((100 * judged.filter((life) => life.reach > life.generation).length) / judged.length)}%`
        : '–';
    const inLine = all.filter((life) => life.inLine).length;
    return all.length > 0 ? [[key(`dot ${kind}`, KIND_NAMES[kind]), short(all.length), share, short(inLine)]] : [];
  });
  const lead = 'A copy survives if it has a descendant in the next generation.';
  return section(
    'outcomes',
    'How mutations fared',
    lead,
    table(['Kind', 'Copies', 'Survived', 'In the elite’s line'], rows, 1),
  );
}

export function populationSection({ lives, varying, evolved }: Family): HTMLElement {
  const tuned = varying.filter((trait) => trait.startsWith(HP));
  const members = lives[lives.length - 1].toSorted((a, b) => (b.fitness ?? -Infinity) - (a.fitness ?? -Infinity) || 0);
  const hasLayers = members.some(shapeOf);
  const heads = [
    ...(evolved ? ['Member', 'Mutation'] : ['Member']),
    'Fitness',
    ...tuned.map((trait) => trait.slice(HP.length)),
    ...(hasLayers ? ['Layers', 'Parameters'] : ['Parameters']),
  ];
  const rows = members.map((life) => [
    `#${life.id}`,
    ...(evolved ? [mutationOf(life)] : []),
    scoreOf(life),
    ...tuned.map((trait) => short(life.traits[trait])),
    ...(hasLayers ? [shapeOf(life)] : []),
    short(life.traits[SIZE]),
  ]);
  return section(
    'population',
    `The members of generation ${lives.length}`,
    undefined,
    table(heads, rows, evolved ? 2 : 1),
  );
}
