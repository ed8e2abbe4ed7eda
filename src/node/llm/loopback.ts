// One server for all the rollouts that are running on this thread. A request's key says whose it is.
import { randomUUID } from 'node:crypto';
import type { LoopbackRoute } from '../../llm/rollouts/endpoint.js';
import { type Handler, keyOf, listen, wrongKey } from './http-server.js';

const handlers = new Map<string, Handler>();
let listening: ReturnType<typeof listen> | undefined;

async function dispatch(request: Request): Promise<Response> {
  return handlers.get(keyOf(request))?.(request) ?? wrongKey('the API key is not model.apiKey of a running rollout');
}

export async function openRoute(handler: Handler): Promise<LoopbackRoute> {
  const apiKey = randomUUID();
  handlers.set(apiKey, handler);
  listening ??= listen(dispatch, '127.0.0.1', 0);
  const opening = listening;
  const close = (): void => {
    if (!handlers.delete(apiKey) || handlers.size > 0) return;
    listening = undefined;
    opening.then(
      ({ server }) => server.close().closeAllConnections(),
      () => undefined,
    );
  };
  try {
    return { baseURL: (await opening).baseURL, apiKey, close };
  } catch (error) {
    close();
    throw error;
  }
}
