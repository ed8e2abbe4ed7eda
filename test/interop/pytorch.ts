import { execFileSync, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { tf } from 'finch-rl';
import { afterAll, vi } from 'vitest';
import { pythonEnv } from '../../scripts/python-env.mjs';
import { scratch } from '../support/helpers.js';

export async function fileOf(agent) {
  const path = join(scratch(), 'agent.safetensors');
  await agent.save(path);
  return path;
}

const pathOf = (script) => fileURLToPath(new URL(`python/${script}`, import.meta.url));
const toJson = (request) => JSON.stringify(request, (_, value) => (ArrayBuffer.isView(value) ? [...value] : value));

export function runReference(script, request) {
  const options = { input: toJson(request), encoding: 'utf8', maxBuffer: 2 ** 28 };
  return JSON.parse(execFileSync(pythonEnv('test'), [pathOf(script)], options));
}

let server: { python; answers } | undefined;
afterAll(() => void server?.python.kill());

/** Gives a reference script the agent's file and a request, and returns its answer. */
export async function askPyTorch(script, agent, request) {
  if (!server) {
    const python = spawn(pythonEnv('test'), [pathOf('serve.py')], { stdio: ['pipe', 'pipe', 'inherit'] });
    server = { python, answers: createInterface(python.stdout)[Symbol.asyncIterator]() };
  }
  server.python.stdin.write(`${JSON.stringify({ script, args: [await fileOf(agent)], input: toJson(request) })}\n`);
  const { done, value } = await server.answers.next();
  if (!done) return JSON.parse(value);
  server = undefined;
  throw new Error(`${script} failed: see its traceback above`);
}

export function feed(program, batch) {
  for (const [name, array] of Object.entries(program.data)) array.set(batch[name]);
  program.run();
  return program.outputs;
}

function traceGradients(tracer, loss, batch) {
  const { gradients, metrics } = tracer.gradients(loss, batch);
  const flat = Object.entries<tf.Tensor[]>(gradients).map(([name, parts]) => [
    name,
    tf.concat(parts.map((part) => tf.reshape(part, [-1]))),
  ]);
  return { ...metrics, ...Object.fromEntries(flat) };
}

/** A loss's logged values, and its gradient for each network, as the engine computes them. */
export function lossAndGradients(agent, loss, traceBatch, batch) {
  const program = agent.learner.program(`gradients ${loss}`, (tracer) =>
    traceGradients(tracer, loss, traceBatch(tracer)),
  );
  return feed(program, batch);
}

/** Runs `agent.learn` with no weight moving. Gives each loss's last minibatch, noise, logged values and gradients. */
export async function watchLearning(agent, experience) {
  const { learner } = agent;
  const program = learner.program.bind(learner);
  const watched = [];
  const watch = (key: string, build: (tracer) => object) => {
    if (key.startsWith('targets')) return { run() {} };
    if (!key.startsWith('update')) return program(key, build);
    watched.push(
      program(`watched ${key}`, (tracer) => {
        const input = tracer.operands.input.bind(tracer.operands);
        const draws = {};
        tracer.operands.input = (name, shape) => {
          const tensor = input(name, shape);
          if (/^(normal|uniform)\//.test(name)) draws[`noise ${name}`] = tensor;
          return tensor;
        };
        tracer.update = (loss, batch) => traceGradients(tracer, loss, batch);
        return { ...build(tracer), ...draws };
      }),
    );
    return watched.at(-1);
  };
  const spies = ['program', 'updateProgram'].map((method) => vi.spyOn(learner, method).mockImplementation(watch));
  await agent.learn(experience);
  for (const spy of spies) spy.mockRestore();
  return watched.map(({ data, outputs }) => ({
    data,
    outputs,
    noise: Object.keys(outputs).flatMap((name) => (name.startsWith('noise ') ? [outputs[name]] : [])),
  }));
}
