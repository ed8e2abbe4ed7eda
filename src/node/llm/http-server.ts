// Serves a function from a `Request` to a `Response`, to the clients that may use it.
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv4 } from 'node:net';
import { createRequestListener } from '@remix-run/node-fetch-server';
import { ApiError, errorResponse } from '../../llm/openai/errors.js';

export type Handler = (request: Request) => Promise<Response>;

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));
}

export function keyOf({ headers }: Request): string {
  return /^Bearer\s+(.*)$/i.exec(headers.get('authorization') ?? '')?.[1] ?? '';
}

export function wrongKey(message: string): Response {
  return errorResponse(new ApiError(401, message, { code: 'invalid_api_key' }));
}

const digestOf = (key: string): Buffer => createHash('sha256').update(key).digest();

/**
 * Lets in only the clients that have the key, and the web pages of the given origins. Without a key, the request must
 * also be addressed to loopback, since a page can point its own host name there.
 */
export function guarded(handler: Handler, apiKey: string | undefined, origins: readonly string[]): Handler {
  const checked: Handler = async (request) => {
    const { hostname } = new URL(request.url);
    if (apiKey === undefined && !isLoopback(hostname))
      return errorResponse(new ApiError(403, `a server without an API key does not answer to the name ${hostname}`));
    if (apiKey !== undefined && !timingSafeEqual(digestOf(keyOf(request)), digestOf(apiKey)))
      return wrongKey('the API key is missing or wrong');
    return handler(request);
  };
  return async (request) => {
    const origin = request.headers.get('origin');
    if (origin === null) return checked(request);
    if (!origins.includes(origin))
      return errorResponse(
        new ApiError(403, `a page from ${origin} may not use this server, unless --allow-origin names it`),
      );
    const response = request.method === 'OPTIONS' ? new Response(null, { status: 204 }) : await checked(request);
    response.headers.set('access-control-allow-origin', origin);
    response.headers.set('access-control-allow-headers', request.headers.get('access-control-request-headers') ?? '');
    response.headers.set('vary', 'origin');
    return response;
  };
}

/** Starts a server, and gives the base URL that OpenAI's clients take. */
export async function listen(
  handler: Handler,
  host: string,
  port: number,
): Promise<{ server: Server; baseURL: string }> {
  const server = createServer(createRequestListener(handler, { onError: errorResponse }));
  // A pass through the model holds up the timers, and an idle connection could then close under a request on its way.
  server.keepAliveTimeout = 600_000;
  await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  const address = server.address() as AddressInfo;
  return { server, baseURL: `http://${host.includes(':') ? `[${host}]` : host}:${address.port}/v1` };
}
