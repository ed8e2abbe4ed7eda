import { execFileSync } from 'node:child_process';
import { ROWS, type Row } from './rows.js';

/** The rows with enough arithmetic for a GPU to have a chance. */
const MEASURED = ['nature-dqn', 'sac', 'grpo', 'dpo', 'decode'];

/** PyTorch has no WebGPU, so it gets whichever GPU it can use. */
function torchDevice(python: string): string {
  const script =
    'import torch; print("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")';
  return execFileSync(python, ['-c', script], { encoding: 'utf8' }).trim();
}

/** For each of them: Finch on a GPU beside Finch on the CPU, and beside its PyTorch peer. None has a target. */
export function deviceRows(device: string, python: string): Row[] {
  const theirs = torchDevice(python);
  return ROWS.filter(({ id }) => MEASURED.includes(id)).flatMap(({ target: _, finch, peer, ...row }) => {
    const ours = { ...finch, label: `Finch on ${device}`, settings: { ...finch.settings, device } };
    const torch = { ...peer, label: `${peer.label} on ${theirs}`, settings: { ...peer.settings, device: theirs } };
    return [
      { ...row, id: `${row.id}-cpu`, finch: ours, peer: { ...finch, label: 'Finch on cpu' } },
      { ...row, id: `${row.id}-torch`, finch: ours, peer: torch },
    ];
  });
}
