#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { messageOf, printable, withoutPasswords } from '../src/core/text.js';
import { tolerateClosedOutput } from '../src/storage/closed-output.js';
import { packageVersion } from '../src/storage/package.js';
import { addChat } from './chat.js';
import { addDoctor } from './doctor.js';
import { addEval } from './eval.js';
import { EXIT, failOnEarlyExit, UsageError } from './exit.js';
import { addExport } from './export.js';
import { addMatch } from './match.js';
import { addPlay } from './play.js';
import { addReport } from './report.js';
import { addServe } from './serve.js';
import { addSync } from './sync.js';
import { addResume, addTrain } from './train.js';
import { addWorker } from './worker.js';

/** Each adds one command, which sets `process.exitCode` unless it is done, and imports what it needs when it runs. */
const COMMANDS = [
  addTrain,
  addResume,
  addEval,
  addMatch,
  addPlay,
  addReport,
  addExport,
  addServe,
  addChat,
  addSync,
  addWorker,
  addDoctor,
];

const program = new Command('finch')
  .description('Evolutionary, population-based reinforcement learning')
  .version(packageVersion())
  .addHelpText(
    'after',
    `
To start:
  finch train ppo                          evolve PPO agents on CartPole, into runs/ppo
  finch train ppo --dry-run > mine.yaml    a config of your own, to edit
  finch eval runs/ppo                      score the best agent
  finch train self-play                    learn Connect Four, and then: finch play runs/self-play

Exit status: 0 done, 1 failed, 2 bad usage or config, 130 interrupted.`,
  )
  .exitOverride()
  // Commander quotes the argument that it refuses.
  .configureOutput({ outputError: (text, write) => write(printable(withoutPasswords(text))) });
for (const add of COMMANDS) add(program);

tolerateClosedOutput();
const finish = failOnEarlyExit();
try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else {
    console.error(`finch: ${printable(messageOf(error))}`);
    process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed;
  }
}
finish();
