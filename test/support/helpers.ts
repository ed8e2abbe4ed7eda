import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const moduleUrl = (name) => new URL(`../modules/${name}`, import.meta.url);

/** A folder that is removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'finch-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A project outside the package that depends on it, holding the given files. */
export function userProject(files) {
  const folder = scratch();
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules', 'finch-rl'), 'junction');
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Runs Node. `onOutput` sees the child and all of its standard output so far. */
export function runNode(args, { cwd = ROOT, env = {}, onOutput = undefined } = {}) {
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (data) => {
    output.stdout += data;
    onOutput?.(child, output.stdout);
  });
  child.stderr.on('data', (data) => {
    output.stderr += data;
  });
  return new Promise((resolve) => child.on('close', (status, signal) => resolve({ ...output, status, signal })));
}

/** Collects Finch's warnings for the rest of the test. */
export function captureWarnings({ except } = {}) {
  const lines = [];
  const spy = vi.spyOn(console, 'warn').mockImplementation((line) => void (except?.test(line) || lines.push(line)));
  onTestFinished(() => spy.mockRestore());
  return lines;
}

/** All of a result that must be the same to the bit. */
export function bitsOf({ elite, population, ...rest }) {
  return { ...rest, members: [elite, ...population].map((agent) => agent.state) };
}

export const SMALL = { net: { hidden: [16, 16] }, hp: { learnStep: 128, batchSize: 64, updateEpochs: 2 } };
