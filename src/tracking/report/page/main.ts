// The entry point of the report's page. It runs in the browser, on the data embedded in the same HTML file.

import type { ComparisonData, PageData } from '../data.js';
import { comparisonPage } from './comparison.js';
import { curriculumSection } from './curriculum.js';
import { measuresSection, metricsSection, scheduleSection, throughputSection } from './curves.js';
import { el, section, table } from './dom.js';
import { type Family, familyOf } from './family.js';
import { fitnessSection } from './fitness.js';
import { header } from './header.js';
import { matrixSection, pastElitesSection } from './league.js';
import { replaySection } from './replay.js';
import { samplesSection } from './samples.js';
import { eliteLineSection, populationSection, summarySection, survivalSection } from './summary.js';
import { treeSection } from './tree.js';
import { restoreView } from './view.js';

function body(data: PageData, family: Family): (HTMLElement | false | undefined)[] {
  if (family.nodes.length === 0)
    return [section('empty', 'No generation has finished', 'The charts start with the first one.')];
  const { takes: recordings, remark, league } = data;
  const eliteGeneration = family.line.at(-1)?.generation;
  const [replays, samples] = [
    recordings.filter((recording) => 'replay' in recording),
    recordings.filter((recording) => 'samples' in recording),
  ];
  const hasLine = family.evolved && family.line.length > 0;
  return [
    el(
      'div',
      'pair',
      summarySection(family),
      replays.length > 0 && replaySection(replays, eliteGeneration, family.isRated, remark),
    ),
    fitnessSection(data, family),
    curriculumSection(data),
    measuresSection(data),
    league && pastElitesSection(data, league),
    league && matrixSection(league, family),
    family.evolved && treeSection(family),
    scheduleSection(data, family),
    hasLine && el('div', 'pair', eliteLineSection(family), survivalSection(family)),
    samples.length > 0 && samplesSection(samples, eliteGeneration, remark),
    metricsSection(data),
    throughputSection(data),
    populationSection(family),
    recordings.length === 0 && remark !== undefined && el('p', 'note', remark),
  ];
}

function runPage(data: PageData): (HTMLElement | false | undefined)[] {
  const family = familyOf(data);
  const settings = Object.entries(data.settings).map(([name, value]) => [name, String(value)]);
  const details = el('details', '', el('summary', '', 'Settings'), table(['Name', 'Value'], settings, [0, 1]));
  details.id = 'settings';
  return [header(data, family), ...body(data, family), details];
}

const data: PageData | ComparisonData = JSON.parse(document.getElementById('data')?.textContent ?? '');
const parts = 'groups' in data ? comparisonPage(data) : runPage(data);
document.body.append(el('main', '', ...parts, el('footer', 'note', `Made by Finch ${data.version}`)));
restoreView();
