import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../src/core/text.js';
import { EnvironmentDied } from '../../src/env/env.js';
import { MessageReader, MessageWriter, PythonError } from './wire.js';

/** The methods that Python answers, numbered as in finch_bridge/server.py. */
export const Method = { step: 0, reset: 1, open: 2, close: 3, rows: 4, score: 5, render: 6 } as const;

const SCRIPT = fileURLToPath(new URL('../../../envs/python/bridge.py', import.meta.url));
const POSIX = process.platform !== 'win32';
const EXIT_SECONDS = 2;

// String hashes decide the order of sets, which must be the same in every child process. Each child gets one core.
const VARIABLES = { PYTHONHASHSEED: '0', OMP_NUM_THREADS: '1', PYGAME_HIDE_SUPPORT_PROMPT: '1' };

interface PendingCall {
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** The child process was killed for taking too long. */
export class PythonTimeout extends EnvironmentDied {}

export function interpreter(): string {
  return process.env.FINCH_PYTHON || (POSIX ? 'python3' : 'python');
}

/** This thread's children that take new objects. */
const children: (PythonChild | undefined)[] = [];

/** A Python process that holds objects for this thread. It keeps Node alive only while a call is open. */
export class PythonChild {
  /** The error that ended the process. Undefined while it runs. */
  failure: Error | undefined;
  private readonly process: ChildProcess;
  private readonly pipes: Socket[];
  private readonly writer = new MessageWriter();
  private readonly reader = new MessageReader();
  private readonly objectIds = new Set<number>();
  private readonly exited: Promise<unknown>;
  private lastObjectId = 0;
  /** The calls that will be sent at the end of this tick. */
  private queued: PendingCall[] = [];
  /** The calls of each message that Python has not answered yet. */
  private readonly sent: PendingCall[][] = [];

  /** This thread's child with that index, started if there is none. */
  static get(index = 0): PythonChild {
    const python = interpreter();
    const child = children[index];
    if (child?.python === python && !child.failure) return child;
    children[index] = new PythonChild(python);
    return children[index];
  }

  private constructor(private readonly python: string) {
    // The child gets a process group of its own, so Ctrl-C does not reach it. Descriptor 3 is never written to: when it
    // closes, however this thread ended, Python ends the group. On Windows, Node's job object does that.
    this.process = spawn(python, ['-u', SCRIPT, ...(POSIX ? ['3'] : [])], {
      stdio: ['pipe', 'pipe', 'inherit', POSIX ? 'pipe' : 'ignore'],
      detached: POSIX,
      windowsHide: true,
      env: { ...VARIABLES, ...process.env },
    });
    this.pipes = (this.process.stdio ?? []).filter(Boolean) as Socket[];
    // Pipe errors are ignored, since the exit that follows one gives a better message.
    for (const pipe of this.pipes) pipe.on('error', () => undefined).unref();
    this.process.stdout?.on('data', (chunk: Buffer) => this.receive(chunk));
    const advice = 'Install Python 3.9 or newer, or set FINCH_PYTHON to the path of an interpreter';
    this.exited = new Promise((resolve) => {
      this.process.on('error', (cause) => {
        resolve(this.fail(new Error(`Could not start "${python}" (${cause.message}). ${advice}`, { cause })));
      });
      this.process.on('exit', (status, signal) => {
        const how = signal ? `was killed by ${signal}` : `exited with status ${status}`;
        const started = this.reader.hasHandshake || signal;
        const error = started
          ? new EnvironmentDied(`the Python process ${how}`)
          : new Error(`"${python}" ${how} before Finch's bridge started. ${advice}`);
        resolve(this.fail(error));
      });
    });
  }

  /** Creates an object in Python. Returns its id, for `call`, and its description. */
  async open<T>(request: object): Promise<[objectId: number, description: T]> {
    const objectId = ++this.lastObjectId;
    this.objectIds.add(objectId);
    try {
      return [objectId, await this.call<T>(objectId, Method.open, request)];
    } catch (error) {
      await this.release(objectId);
      throw error;
    }
  }

  /**
   * Closes an object, and ends the process if that was its last. If the process has died, there is nothing to close.
   */
  async close(objectId: number): Promise<void> {
    try {
      await this.call(objectId, Method.close, null);
    } catch (error) {
      if (!this.failure) throw error;
    } finally {
      await this.release(objectId);
    }
  }

  /** Calls a method of an object in Python. The calls of one tick are sent as one message. */
  call<T>(objectId: number, method: number, argument: unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      this.writer.add(objectId, method, argument);
      if (this.queued.push({ resolve, reject }) === 1) process.nextTick(this.flush);
    });
  }

  /** Waits for `work`, and kills the process if that takes longer than `seconds`. */
  async withTimeout<T>(seconds: number, what: string, work: Promise<T>): Promise<T> {
    let done = false;
    const kill = (): void => {
      if (!done) this.fail(new PythonTimeout(`the Python process was ended, as ${what} took over ${seconds} s`));
    };
    // If the timer fired only because this thread was busy, the answer is waiting, and is read before an immediate
    // runs.
    const timer = setTimeout(() => setImmediate(kill), 1000 * seconds);
    try {
      return await work;
    } finally {
      done = true;
      clearTimeout(timer);
    }
  }

  private async release(objectId: number): Promise<void> {
    if (!this.objectIds.delete(objectId) || this.objectIds.size > 0) return;
    if (children.includes(this)) children[children.indexOf(this)] = undefined;
    this.process.stdin?.end();
    // The exit is awaited, since a worker thread that ended first would leave a zombie process.
    await this.withTimeout(EXIT_SECONDS, 'exiting', this.exited);
  }

  private readonly flush = (): void => {
    if (this.failure) return;
    this.sent.push(this.queued);
    this.queued = [];
    this.process.ref();
    this.process.stdin?.write(this.writer.finish());
  };

  private receive(chunk: Buffer): void {
    try {
      for (const values of this.reader.push(chunk)) {
        const calls = this.sent[0];
        if (calls?.length !== values.length) throw new RangeError('the answers do not match the calls');
        this.sent.shift();
        for (let i = 0; i < values.length; i++) {
          const value = values[i];
          if (value instanceof PythonError) calls[i].reject(value);
          else calls[i].resolve(value);
        }
      }
      if (this.sent.length === 0) this.process.unref();
    } catch (cause) {
      this.fail(new EnvironmentDied(`the Python process sent a damaged message: ${messageOf(cause)}`, { cause }));
    }
  }

  private fail(error: Error): void {
    if (this.failure) return;
    this.failure = error;
    for (const { reject } of [...this.sent.splice(0).flat(), ...this.queued.splice(0)]) reject(error);
    this.process.ref();
    this.process.kill('SIGKILL');
    for (const pipe of this.pipes) pipe.destroy();
  }
}
