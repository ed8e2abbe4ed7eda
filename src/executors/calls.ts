import { platform } from '../core/platform.js';
import { messageOf } from '../core/text.js';

type Failure = Pick<Error, 'name' | 'message' | 'stack'>;
type Message =
  | { id: number; method: string; argument: unknown }
  | { id: number; result: unknown }
  | { id: number; failure: Failure };

type Methods<T> = { [Name in keyof T]: (argument: never) => Promise<unknown> };

/** Calls a method of the other end. Its argument and its result are plain data. */
export type Call<Theirs extends Methods<Theirs>> = <Name extends keyof Theirs & string>(
  method: Name,
  argument: Parameters<Theirs[Name]>[0],
) => ReturnType<Theirs[Name]>;

function failureOf(error: unknown): Failure {
  const { name = 'Error', stack } = error instanceof Error ? error : {};
  return { name, message: messageOf(error), stack };
}

/** Serves `ours` to the other end of a channel, and gives the means to call that end. Calls fail once it closes. */
export function connect<Theirs extends Methods<Theirs>>(port: MessagePort, ours: object): Call<Theirs> {
  const waiting = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  const outbox: Message[] = [];
  let calls = 0;
  let closed: Error | undefined;

  // Calls that are made together arrive together, so that the other end can batch them.
  const send = (message: Message): void => {
    if (outbox.push(message) === 1)
      void platform
        .get()
        .nextTurn()
        .then(() => port.postMessage(outbox.splice(0)));
  };
  const receive = async (message: Message): Promise<void> => {
    const { id } = message;
    if ('method' in message) {
      try {
        send({ id, result: await Reflect.get(ours, message.method).call(ours, message.argument) });
      } catch (error) {
        send({ id, failure: failureOf(error) });
      }
      return;
    }
    if ('failure' in message) waiting.get(id)?.reject(Object.assign(new Error(), message.failure));
    else waiting.get(id)?.resolve(message.result);
    waiting.delete(id);
  };
  port.onmessage = ({ data }: MessageEvent<Message[]>) => data.forEach(receive);
  port.addEventListener('close', () => {
    closed = new Error('the job has ended');
    for (const { reject } of waiting.values()) reject(closed);
  });

  const call = (method: string, argument: unknown): Promise<unknown> =>
    new Promise((resolve, reject) => {
      if (closed) return reject(closed);
      waiting.set(calls, { resolve, reject });
      send({ id: calls++, method, argument });
    });
  return call as Call<Theirs>;
}
