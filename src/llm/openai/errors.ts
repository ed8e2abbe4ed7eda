import { messageOf } from '../../core/text.js';

/** A request that is refused, with the status and the code that OpenAI's clients expect. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly details: { code?: string; param?: string } = {},
  ) {
    super(message);
  }
}

/** Runs a step whose failure is the request's fault. */
export function asBadRequest<T>(step: () => T, param?: string): T {
  try {
    return step();
  } catch (error) {
    throw error instanceof ApiError ? error : new ApiError(400, messageOf(error), { param });
  }
}

export function errorBody(error: unknown): object {
  const { code = null, param = null } = error instanceof ApiError ? error.details : {};
  const type = error instanceof ApiError && error.status < 500 ? 'invalid_request_error' : 'server_error';
  return { error: { message: messageOf(error), type, param, code } };
}

export function errorResponse(error: unknown): Response {
  const status = error instanceof ApiError ? error.status : 500;
  // The rest of an oversized body is never read, so its connection can't be used again.
  return Response.json(errorBody(error), { status, headers: status === 413 ? { connection: 'close' } : {} });
}
