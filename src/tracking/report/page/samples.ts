import type { EliteRecording, Sample, Utterance } from '../data.js';
import { el, section } from './dom.js';
import { short } from './format.js';
import { takeTitle } from './replay.js';

type Sampled = EliteRecording & { samples: Sample[] };

function conversation(lines: readonly Utterance[], usualRole: string): HTMLElement {
  const isPlain = lines.length === 1 && lines[0].role === usualRole;
  const said = lines.map(({ role, content }) =>
    el('div', '', !isPlain && el('small', '', role), content ? el('p', 'said', content) : el('p', 'note', 'nothing')),
  );
  return el('div', 'talk', ...said, lines.length === 0 && el('p', 'note', 'The rollout failed, or had no turn.'));
}

export function samplesSection(takes: readonly Sampled[], crowning: number | undefined, remark?: string): HTMLElement {
  const rows = takes[takes.length - 1].samples.map(({ prompt, expected }, row) => {
    const answers = takes.flatMap((take) => {
      const sample: Sample | undefined = take.samples[row];
      if (!sample) return [];
      // With a gym for each member, two elites may have been asked different things.
      const isOther = JSON.stringify(sample.prompt) !== JSON.stringify(prompt) && sample.prompt.length > 0;
      const reward = sample.reward !== undefined && el('span', '', `reward ${short(sample.reward)}`);
      return el(
        'figure',
        '',
        el('figcaption', '', el('b', '', takeTitle(take, crowning)), reward),
        isOther ? conversation([...sample.prompt, ...sample.reply], '') : conversation(sample.reply, 'assistant'),
      );
    });
    const question = el(
      'figure',
      'prompt',
      el('figcaption', '', el('b', '', 'Prompt')),
      conversation(prompt, 'user'),
      expected !== undefined && conversation([{ role: 'expected', content: expected }], ''),
    );
    return el('article', 'sample', question, ...answers);
  });
  return section('samples', 'Sample completions', remark ?? 'The first few of the held-out rows.', ...rows);
}
