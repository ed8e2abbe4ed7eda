import { execFileSync } from 'node:child_process';
import { ROWS, type Row } from './rows.js';

/** The rows with enough arithmetic that a GPU may be faster. */
const GPU_ROW_IDS = ['nature-dqn', 'sac', 'grpo', 'dpo', 'decode'];

/** PyTorch has no WebGPU, so it gets whichever GPU it can use. */
function torchDevice(python: string): string {
  const script =
    'import torch; print("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")';
  return execFileSync(python, ['-c', script], { encoding: 'utf8' }).trim();
}

/**
 * Two rows for each of `GPU_ROW_IDS`: Finch on a GPU against Finch on the CPU, and against its PyTorch peer.
 */
export function deviceRows(device: string, python: string): Row[] {
  const peerDevice = torchDevice(python);
  return ROWS.filter(({ id }) => GPU_ROW_IDS.includes(id)).flatMap(({ finch, peer, ...row }) => {
    const onGpu = { ...finch, label: `Finch on ${device}`, settings: { ...finch.settings, device } };
    const torch = {
      ...peer,
      label: `${peer.label} on ${peerDevice}`,
      settings: { ...peer.settings, device: peerDevice },
    };
    return [
      { ...row, id: `${row.id}-cpu`, finch: onGpu, peer: { ...finch, label: 'Finch on cpu' } },
      { ...row, id: `${row.id}-torch`, finch: onGpu, peer: torch },
    ];
  });
}
