// The rows that `npm run gpu:check` measures: Finch on CUDA beside PyTorch, on models with random weights.
import { availableParallelism } from 'node:os';
import { stream } from '#src/core/random.js';
import type { Side } from './rows.js';
import { takeSample } from './sampler.js';

export interface CardRow {
  work: string;
  unit: 's' | 'ms' | 'tokens/s';
  finch: Side;
  peer: Side;
}

/** The sizes on a card, and those of a rehearsal, in which a CPU stands in for one. */
const SIZES = {
  card: { prompts: 8, group: 8, rows: 64, length: 128, steps: 3, images: 256 },
  rehearsal: { prompts: 2, group: 2, rows: 4, length: 8, steps: 1, images: 2 },
};

function rowOf(
  work: string,
  unit: CardRow['unit'],
  calls: string[],
  settings: Record<string, unknown>,
  peerDevice: string,
): CardRow {
  const [finchModule, finchCall, peerModule, peerCall] = calls;
  return {
    work,
    unit,
    finch: {
      label: 'Finch',
      runtime: 'node',
      module: finchModule,
      call: finchCall,
      settings: { ...settings, device: 'cuda' },
    },
    peer: {
      label: 'PyTorch',
      runtime: 'python',
      module: peerModule,
      call: peerCall,
      settings: { ...settings, device: peerDevice },
    },
  };
}

/** `models` has the folder of each model by its name. Their tokenizers make one token of each digit. */
export function cardRows(models: Record<string, string>, isRehearsal: boolean): CardRow[] {
  const { prompts, group, rows, length, steps, images } = SIZES[isRehearsal ? 'rehearsal' : 'card'];
  const peerDevice = isRehearsal ? 'cpu' : 'cuda';
  const random = stream(1, 'texts');
  const text = (): string => Array.from({ length }, () => random.integer(10)).join('');
  const texts = (count: number): string[] => Array.from({ length: count }, text);
  const language = Object.entries(models).flatMap(([name, model]) => {
    const common = { model, steps, lora: { rank: 16, targetModules: 'all-linear' } };
    const row = (work: string, unit: CardRow['unit'], call: string, settings: object): CardRow =>
      rowOf(`${name}: ${work}`, unit, ['llm', call, 'peft_peer', call], { ...common, ...settings }, peerDevice);
    const hp = { groupSize: group, minNewTokens: length, maxNewTokens: length, beta: 0 };
    const questions = texts(1 + 2 * steps * prompts);
    const pairs = questions.map((prompt) => ({ prompt, chosen: text(), rejected: text() }));
    return [
      row(`a GRPO iteration, ${prompts} × ${group} completions of ${length} tokens`, 's', 'grpo', {
        hp,
        questions,
        batchSize: prompts,
      }),
      row(`decoding ${rows} rows of ${length} tokens`, 'tokens/s', 'decode', {
        questions: texts((1 + steps) * rows),
        batchSize: rows,
        newTokens: length,
      }),
      row(`a DPO step, ${prompts} pairs of ${length} + ${length} tokens`, 's', 'dpo', {
        hp: {},
        pairs,
        batchSize: prompts,
      }),
    ];
  });
  const calls = ['conv', 'natureDqn', 'conv_peer', 'nature_dqn'];
  return [rowOf(`A Nature DQN update, batch ${images}`, 'ms', calls, { batchSize: images }, peerDevice), ...language];
}

/** One sample of each side. A ratio above 1 means that Finch is faster. */
export function measureRow(
  { finch, peer, unit }: CardRow,
  python: string,
): { finch: number; peer: number; ratio: number } {
  const options = { cores: availableParallelism(), seed: 1, python, pinnable: null };
  const [ours, theirs] = [finch, peer].map((side) => takeSample(side, options));
  return { finch: ours, peer: theirs, ratio: unit === 'tokens/s' ? ours / theirs : theirs / ours };
}
