import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { tf } from 'finch-rl';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { scratch } from '../support/helpers.js';

/** Gives a reference script the agent's file and a request, and returns its answer. */
export async function askPyTorch(script, agent, request) {
  const path = join(scratch(), 'agent.safetensors');
  await agent.save(path);
  const input = JSON.stringify(request, (_, value) => (ArrayBuffer.isView(value) ? [...value] : value));
  return JSON.parse(
    execFileSync(pythonEnv('test'), [fileURLToPath(new URL(`python/${script}`, import.meta.url)), path], { input }),
  );
}

export function feed(routine, batch) {
  for (const [name, array] of Object.entries(routine.data)) array.set(batch[name]);
  routine.run();
  return routine.outputs;
}

/** A loss's logged values, and its gradient for each network, as the engine computes them. */
export function lossAndGradients(agent, loss, traceBatch, batch) {
  const routine = agent.learner.routine(`gradients ${loss}`, (graph) => {
    const { gradients, metrics } = graph.gradients(loss, traceBatch(graph));
    const flat = Object.entries(gradients).map(([name, parts]) => [
      name,
      tf.concat(parts.map((part) => tf.reshape(part, [-1]))),
    ]);
    return { ...metrics, ...Object.fromEntries(flat) };
  });
  return feed(routine, batch);
}
