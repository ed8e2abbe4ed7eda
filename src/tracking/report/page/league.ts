// The sections of a self-play run: how its past elites are rated now, and who beats whom.
import type { LeagueRecord } from '../../../evolution/strategy.js';
import type { PageData } from '../data.js';
import { color, el, section } from './dom.js';
import type { Family } from './family.js';
import { counted, short } from './format.js';
import { plot } from './plot.js';
import { zoomControls } from './zoom.js';

/** The matrix has this many of the best members, and all of their other opponents. */
const MAX_MEMBERS = 12;
/** The least lead over an even score that may get the full tint, and that tint's strength in percent. */
const [MIN_FULL_LEAD, FULL_TINT] = [0.05, 45];

/** The number in a player's name, if the name is of that kind. */
function numberIn(name: string, kind: 'member' | 'generation'): number | undefined {
  return name.startsWith(`${kind} `) ? Number(name.slice(kind.length + 1)) : undefined;
}

export function pastElitesSection({ generations }: PageData, { ratings }: LeagueRecord): HTMLElement {
  const column = generations.map((_, index) => ratings[`generation ${index + 1}`] ?? null);
  const elite = (): string => color('elite');
  const chart = plot({
    label: 'The present rating of each past elite, by generation',
    height: 200,
    series: [{ column, width: 2, spanGaps: true, stroke: elite, points: { show: true, size: 7, fill: elite } }],
    inspect: ({ generation }) => ({
      title: `Generation ${generation}`,
      rows: [
        ['its new elite, rated now', short(column[generation - 1] ?? 'none in the archive')],
        ['the elite, rated then', short(generations[generation - 1].eliteFitness)],
      ],
    }),
  });
  const lead =
    'Each dot is an elite in the archive, at the generation in which it took the title. All are from the latest fit, so they can be compared with each other.';
  return section('elites', 'Past elites, as rated now', lead, zoomControls(generations.length), chart);
}

export function matrixSection({ ratings, results }: LeagueRecord, { nodes, line }: Family): HTMLElement {
  const isMember = (name: string): boolean => numberIn(name, 'member') !== undefined;
  const ratingOf = (name: string): number => ratings[name] ?? -Number.MAX_VALUE;
  const ranked = [...new Set(results.flatMap(({ a, b }) => [a, b]))].sort((a, b) => ratingOf(b) - ratingOf(a));
  const leftOut = new Set(ranked.filter(isMember).slice(MAX_MEMBERS));
  const names = ranked.filter((name) => !leftOut.has(name));
  const elite = line.at(-1);
  const eliteName = elite?.generation === nodes.length ? `member ${elite.slot}` : `generation ${elite?.generation}`;
  const labelOf = (name: string): string => {
    const [slot, generation] = [numberIn(name, 'member'), numberIn(name, 'generation')];
    if (generation !== undefined) return `gen. ${generation}`;
    return slot === undefined ? name : `#${nodes[nodes.length - 1][slot]?.id}`;
  };
  const byPair = new Map<string, { score: number; games: number }>();
  for (const { a, b, score, games } of results)
    byPair.set(`${a}\n${b}`, { score, games }).set(`${b}\n${a}`, { score: 1 - score, games });
  // In a game such as poker every score is near a half, so the tints follow the largest lead.
  const fullLead = results.reduce((most, { score }) => Math.max(most, Math.abs(score - 0.5)), MIN_FULL_LEAD);
  const cellOf = (row: string, column: string): HTMLElement => {
    const result = byPair.get(`${row}\n${column}`);
    if (!result) return el('td', row === column ? 'self' : '');
    const lead = result.score - 0.5;
    const cell = el('td', '', el('b', '', (100 * result.score).toFixed(1)), el('small', '', short(result.games)));
    const tint = (FULL_TINT * Math.abs(lead)) / fullLead;
    cell.style.background = `color-mix(in srgb, var(--${lead > 0 ? 'accent' : 'architecture'}) ${tint}%, transparent)`;
    return cell;
  };
  const head = (scope: string, ...children: (string | HTMLElement | false)[]): HTMLElement =>
    Object.assign(el('th', '', ...children), { scope });
  const rows = names.map((row) =>
    el(
      'tr',
      '',
      head('row', labelOf(row), row === eliteName && el('small', '', 'the elite')),
      el('td', '', row in ratings ? short(Math.round(ratings[row])) : '–'),
      ...names.map((column) => cellOf(row, column)),
    ),
  );
  const heads = ['Player', 'Rating', ...names.map(labelOf)].map((text) => head('col', text));
  const matrix = el(
    'div',
    'table matrix',
    el('table', '', el('thead', '', el('tr', '', ...heads)), el('tbody', '', ...rows)),
  );
  Object.assign(matrix, { tabIndex: 0, role: 'group', ariaLabel: 'The score of each player against each other' });
  return section(
    'matches',
    `Who beats whom, in generation ${nodes.length}`,
    'A cell has the row’s score against the column, in percent, above the number of games. 50 is even, and 100 is winning every game by the largest margin of the run, so with stakes that vary, as in poker, scores stay near 50.',
    matrix,
    el(
      'p',
      'note',
      'An empty cell is a pair that did not meet. “gen.\u00a0N” became the elite in generation N.',
      leftOut.size > 0 && ` Not shown: the ${counted(leftOut.size, 'member')} with the lowest ratings.`,
    ),
  );
}
