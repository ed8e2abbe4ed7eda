// The OpenAI endpoint of one rollout, through which an unchanged agent calls the model that is being trained.
import { Service } from '../../core/service.js';
import { messageOf } from '../../core/text.js';
import { warnOnce } from '../../core/warn.js';
import { type ChatBackend, respond, type Sample, type Sampler } from '../openai/api.js';
import { ApiError } from '../openai/errors.js';
import type { ChatRequest } from '../openai/request.js';
import { LimitReached } from './timers.js';

/** A handler's place on a server that listens on loopback. */
export interface LoopbackRoute {
  baseURL: string;
  apiKey: string;
  close(): void;
}

export const loopbackServer = new Service<(handler: (request: Request) => Promise<Response>) => Promise<LoopbackRoute>>(
  'model.baseURL',
);

export class RolloutEndpoint implements ChatBackend {
  /** The limit that last refused a call. A client hides it in an error of its own. */
  limit: LimitReached | undefined;
  private route: LoopbackRoute | undefined;
  private routeFailure: unknown;

  /** `generate` samples one of a request's choices, and records it as a step. */
  constructor(
    readonly name: string,
    private readonly generate: (request: ChatRequest) => Promise<Sample>,
  ) {}

  readonly fetch: typeof fetch = async (input, init) => {
    const request = new Request(input, init);
    request.signal.throwIfAborted();
    return respond(request, this);
  };

  /** Opens the URL. A failure is kept until the workflow asks for the URL, since most never do. */
  async listen(): Promise<void> {
    try {
      this.route = await loopbackServer.get()((request) => respond(request, this));
    } catch (error) {
      this.routeFailure = error;
    }
  }

  address(): LoopbackRoute {
    if (!this.route)
      throw new Error(`model.baseURL is not available: ${messageOf(this.routeFailure)}. Use model.fetch`);
    return this.route;
  }

  close(): void {
    this.route?.close();
  }

  /** Samples whole answers before the response starts, so that a limit is a status and not a broken stream. */
  async prepare(request: ChatRequest): Promise<Sampler> {
    if (Object.values(request.sampling).some((value) => value !== undefined))
      warnOnce("an agent's temperature, top_p and top_k are replaced in training by the run's own sampling settings");
    try {
      const samples = await Promise.all(Array.from({ length: request.choices }, () => this.generate(request)));
      return async (choice) => samples[choice];
    } catch (error) {
      if (error instanceof LimitReached) this.limit = error;
      // Clients retry a status of 500 and above, and a retry would fail in the same way.
      const code =
        error instanceof LimitReached && error.termination === 'maxContext' ? 'context_length_exceeded' : undefined;
      throw new ApiError(400, messageOf(error), { code });
    }
  }
}
