import { minMedianMax, type PageData } from '../data.js';
import { changeRows, drawChanges, hasCurriculum } from './curriculum.js';
import { color, el, legendEntry, section } from './dom.js';
import { byFitness, type Family, KIND_NAMES, KINDS, type TreeNode } from './family.js';
import { type DotLayout, drawDots, layOutDots, MEMBER_COLORS } from './fitness-drawing.js';
import { counted } from './format.js';
import { memberTip } from './member-tip.js';
import { type Inspection, invisibleSeries, plot, type Target } from './plot.js';
import { clamp } from './range.js';
import { zoomControls } from './zoom.js';

/** A pointer within this many pixels of the elite's dot selects the elite. */
const ELITE_REACH = 4;

const RATINGS =
  'Ratings are on Elo’s scale, with random play at 0. Each generation fits them anew, so even the elite’s can fall. ';

export function mutationLegend({ nodes }: Family): HTMLElement[] {
  const present = KINDS.filter((kind) => nodes.some((row) => row.some((node) => node.kind === kind)));
  return present.map((kind) => legendEntry(`dot ${kind}`, KIND_NAMES[kind]));
}

export function fitnessSection({ generations, settings: { target } }: PageData, family: Family): HTMLElement {
  const { nodes, evolved, isRated, measure } = family;
  const stats = nodes.map((row) => minMedianMax(row.map(({ fitness }) => fitness)));
  const diverged = nodes.flat().filter(({ fitness }) => fitness === null).length;
  const hasTarget = typeof target === 'number';
  let layout: DotLayout;
  /** The selected member's place in its generation, from 0 for the fittest. */
  let place: number | undefined;
  const tipOf = (node: TreeNode): Inspection => {
    const { title, rows } = memberTip(node, family);
    return { title, rows: [...rows, ...changeRows(generations, node.generation)], point: layout.positionOf(node) };
  };
  const inspect = ({ generation, pointer, step }: Target): Inspection => {
    const ranked = nodes[generation - 1].toSorted(byFitness);
    if (pointer) {
      const distanceTo = (node: TreeNode): number => {
        const [left, top] = layout.positionOf(node);
        return Math.hypot(left - pointer[0], top - pointer[1]);
      };
      const elite = family.line.at(-1);
      // In a long run a generation is narrower than a pixel, so the pointer can't be put on the elite's exactly.
      if (elite && distanceTo(elite) <= ELITE_REACH && layout.shown.includes(elite))
        return { ...tipOf(elite), generation: elite.generation };
      const distances = ranked.map(distanceTo);
      place = distances.indexOf(Math.min(...distances));
    } else place = place === undefined || !step ? 0 : clamp(place + step, [0, ranked.length - 1]);
    return tipOf(ranked[place]);
  };
  const chart = plot({
    label: `The ${measure} of each member, by generation`,
    height: 300,
    isStepped: true,
    series: [
      ...[0, 2].map((end) => ({ ...invisibleSeries, column: stats.map((stat) => stat?.[end] ?? null) })),
      {
        ...invisibleSeries,
        column: generations.map(({ eliteFitness }) => eliteFitness),
        stroke: () => color('elite'),
        width: 2.5,
      },
      {
        ...invisibleSeries,
        column: nodes.map(() => (hasTarget ? target : null)),
        stroke: () => color('muted'),
        width: 1,
        dash: [4, 4],
      },
    ],
    draw(drawn) {
      drawChanges(drawn, generations);
      layout = layOutDots(drawn, family);
      drawDots(drawn, family, layout);
    },
    inspect,
  });
  const members =
    nodes[0].length > MEMBER_COLORS ? [] : nodes[0].map(({ id, slot }) => legendEntry(`dot member${slot}`, `#${id}`));
  return section(
    'fitness',
    isRated ? 'Rating by member' : 'Fitness by member',
    `${isRated ? RATINGS : ''}Each dot is a member in one generation${evolved ? ', joined to the one that it came from' : ''}. Point, tap or use the arrow keys for values.${nodes.length > 1 ? ' Drag or pinch to zoom.' : ''}`,
    zoomControls(nodes.length),
    chart,
    el(
      'div',
      'legend',
      ...(evolved ? mutationLegend(family) : members),
      evolved && legendEntry('stroke ink', 'The elite’s line'),
      family.line.length > 0 && legendEntry('ring', 'The elite'),
      legendEntry(
        'stroke elite',
        isRated || hasCurriculum(generations) ? 'The elite of the time' : 'Best confirmed so far',
      ),
      hasCurriculum(generations) && legendEntry('change', 'The task changed'),
      hasTarget && legendEntry('stroke dashed', 'Target'),
      diverged > 0 && legendEntry('cross', `Diverged: ${counted(diverged, 'member')}`),
    ),
  );
}
