import type { Excerpt } from '../../../llm/gyms/excerpts.js';
import type { EliteRecording } from '../data.js';
import { el, section } from './dom.js';
import { short } from './format.js';
import { recordingTitle } from './replay.js';

type SampleRecording = EliteRecording & { samples: Excerpt[] };

function conversation(messages: Excerpt['reply'], usualRole: string): HTMLElement {
  const isPlain = messages.length === 1 && messages[0].role === usualRole;
  const elements = messages.map(({ role, content }) =>
    el('div', '', !isPlain && el('small', '', role), content ? el('p', 'said', content) : el('p', 'note', 'nothing')),
  );
  return el(
    'div',
    'talk',
    ...elements,
    messages.length === 0 && el('p', 'note', 'The rollout failed, or had no turn.'),
  );
}

export function samplesSection(
  recordings: readonly SampleRecording[],
  eliteGeneration: number | undefined,
  remark?: string,
): HTMLElement {
  const rows = recordings[recordings.length - 1].samples.map(({ prompt, expected }, row) => {
    const answers = recordings.flatMap((recording) => {
      const sample: Excerpt | undefined = recording.samples[row];
      if (!sample) return [];
      // When each member has its own gym, two elites may have been given different prompts.
      const hasOtherPrompt = JSON.stringify(sample.prompt) !== JSON.stringify(prompt) && sample.prompt.length > 0;
      const reward = sample.reward !== undefined && el('span', '', `reward ${short(sample.reward)}`);
      return el(
        'figure',
        '',
        el('figcaption', '', el('b', '', recordingTitle(recording, eliteGeneration)), reward),
        hasOtherPrompt
          ? conversation([...sample.prompt, ...sample.reply], '')
          : conversation(sample.reply, 'assistant'),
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
