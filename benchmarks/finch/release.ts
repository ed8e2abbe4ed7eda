// Runs a program of ../programs in a new process, on this checkout or on the build of the release.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RELEASE_FOLDER } from '../../scripts/release-build.mjs';

interface Build {
  released: boolean;
}

function runProgram(name: string, { released }: Build, args: string[]): { seconds: number; output: string } {
  const source = fileURLToPath(new URL(`../programs/${name}`, import.meta.url));
  // Inside a package's folder, `finch-rl` means that package.
  const program = released ? join(RELEASE_FOLDER, name) : source;
  if (released) copyFileSync(source, program);
  const cwd = mkdtempSync(join(tmpdir(), 'finch-bench-'));
  try {
    const start = performance.now();
    const output = execFileSync(process.execPath, [program, ...args], { cwd, encoding: 'utf8' });
    return { seconds: (performance.now() - start) / 1000, output };
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Seconds of one agent's training call, with its tracing and its one evaluation. */
export function train(settings: Build): number {
  return Number(runProgram('train.mjs', settings, [JSON.stringify(settings)]).output);
}

/** Seconds from the start of a process that runs the release's README example to its exit. */
export function readme(settings: Build): number {
  return runProgram('readme.mjs', settings, []).seconds;
}
