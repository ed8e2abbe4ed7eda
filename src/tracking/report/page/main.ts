// The report's page. It runs in the browser, on the data that the same file holds.
import type { PageData } from '../data.js';
import { metricsSection, scheduleSection, throughputSection } from './curves.js';
import { el, section, table } from './dom.js';
import { type Family, familyOf } from './family.js';
import { fitnessSection } from './fitness.js';
import { header } from './header.js';
import { replaySection } from './replay.js';
import { samplesSection } from './samples.js';
import { lineSection, outcomesSection, populationSection, storySection } from './story.js';
import { treeSection } from './tree.js';
import { restoreView } from './view.js';

function body(data: PageData, family: Family): (HTMLElement | false | undefined)[] {
  if (family.lives.length === 0)
    return [section('empty', 'No generation has finished', 'The charts start with the first one.')];
  const { takes, remark } = data;
  const crowning = family.line.at(-1)?.generation;
  const [filmed, sampled] = [takes.filter((take) => 'replay' in take), takes.filter((take) => 'samples' in take)];
  const hasLine = family.evolved && family.line.length > 0;
  return [
    el('div', 'pair', storySection(data, family), filmed.length > 0 && replaySection(filmed, crowning, remark)),
    fitnessSection(data, family),
    family.evolved && treeSection(family),
    scheduleSection(data, family),
    hasLine && el('div', 'pair', lineSection(family), outcomesSection(family)),
    sampled.length > 0 && samplesSection(sampled, crowning, remark),
    metricsSection(data),
    throughputSection(data),
    populationSection(family),
    takes.length === 0 && remark !== undefined && el('p', 'note', remark),
  ];
}

const data: PageData = JSON.parse(document.getElementById('data')?.textContent ?? '');
const family = familyOf(data);
const settings = Object.entries(data.settings).map(([name, value]) => [name, String(value)]);
const details = el('details', '', el('summary', '', 'Settings'), table(['Name', 'Value'], settings));
details.id = 'settings';
document.body.append(
  el(
    'main',
    '',
    header(data, family),
    ...body(data, family),
    details,
    el('footer', 'note', `Made by Finch ${data.version}`),
  ),
);
restoreView();
