import { HP, SIZE } from '../data.js';
import { el } from './dom.js';
import { describeMutation, type Family, type Life, shapeOf } from './family.js';
import { short } from './format.js';

const GAP = 14;

const tip = el('div', 'tip');
tip.role = 'status';
tip.hidden = true;

export function hideTip(): void {
  tip.hidden = true;
}

/** `x` and `y` are in the viewport. */
export function showTip(x: number, y: number, title: string, rows: readonly (readonly [string, string])[]): void {
  tip.replaceChildren(
    el('b', '', title),
    el('dl', '', ...rows.flatMap(([name, value]) => [el('dt', '', name), el('dd', '', value)])),
  );
  document.body.append(tip);
  tip.hidden = false;
  const place = (at: number, size: number, room: number): string =>
    `${Math.max(4, at + GAP + size < room ? at + GAP : at - GAP - size)}px`;
  tip.style.left = place(x, tip.offsetWidth, document.documentElement.clientWidth);
  tip.style.top = place(y, tip.offsetHeight, innerHeight);
}

export function showLife(x: number, y: number, life: Life, { varying, line }: Family): void {
  const { id, generation, origin, fitness, traits } = life;
  const rows: [string, string][] = [['fitness', fitness === null ? 'diverged' : short(fitness)]];
  if (origin) rows.push([origin.id === id ? 'before' : 'copy of', `#${origin.id}, fitness ${short(origin.fitness)}`]);
  if (life.mutation) rows.push(['mutation', describeMutation(life)]);
  for (const trait of varying) if (trait.startsWith(HP)) rows.push([trait.slice(HP.length), short(traits[trait])]);
  if (shapeOf(life)) rows.push(['layers', shapeOf(life)]);
  rows.push(['parameters', short(traits[SIZE])]);
  showTip(x, y, `#${id} in generation ${generation}${life === line.at(-1) ? ': the elite' : ''}`, rows);
}

addEventListener('scroll', hideTip);
