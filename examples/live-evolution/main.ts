// Starts the training worker, charts what it posts, and plays its latest best member.
import { type Agent, loadAgent, makeEnv } from 'finch-rl';
import { drawCartPole, drawChart, type Generation } from './draw.js';
import type { Progress } from './worker.js';

/** CartPole takes 50 steps a second. */
const STEP_MS = 20;

const byId = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;
const [status, playing] = [byId('status'), byId('playing')];
const [game, chart] = [byId<HTMLCanvasElement>('game'), byId<HTMLCanvasElement>('chart')];
const save = byId<HTMLButtonElement>('save');

let worker: Worker | undefined;
let best: Agent | undefined;

function train(): void {
  const started = performance.now();
  const history: Generation[] = [];
  drawChart(chart, history);
  status.textContent = 'Starting…';
  worker?.terminate();
  worker = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
  worker.onerror = ({ message }) => {
    status.textContent = `Training failed: ${message}`;
  };
  worker.onmessage = async ({ data }: MessageEvent<Progress>) => {
    if (data.kind === 'end') {
      const seconds = ((performance.now() - started) / 1000).toFixed(1);
      status.textContent += ` ${data.solved ? 'Solved' : 'Stopped'} after ${seconds} s.`;
      return;
    }
    history.push(data);
    drawChart(chart, history);
    const steps = data.totalSteps.toLocaleString('en');
    status.textContent = `Generation ${history.length}, ${steps} steps: the best scores ${Math.round(data.eliteFitness)} of 500.`;
    best = await loadAgent(data.elite);
    save.disabled = false;
  };
}

async function play(): Promise<never> {
  const env = await makeEnv('CartPole-v1');
  let batch = await env.reset();
  for (;;) {
    drawCartPole(game, batch.observations);
    await new Promise((resolve) => setTimeout(resolve, STEP_MS));
    if (!best) continue;
    batch = await env.step([Number(best.act(batch.observations))]);
    playing.textContent = `The best member has balanced for ${batch.episodeLengths[0]} steps`;
  }
}

byId('restart').onclick = train;
// Node opens the downloaded file with `loadAgent('elite.safetensors')`.
save.onclick = () => {
  if (!best) return;
  const href = URL.createObjectURL(new Blob([best.toBytes()]));
  Object.assign(document.createElement('a'), { href, download: 'elite.safetensors' }).click();
  URL.revokeObjectURL(href);
};
train();
play();
