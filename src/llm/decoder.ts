import { DivergenceError } from '../agent/member/state.js';
import { Random } from '../core/random.js';
import { KeyValueCache } from './cache.js';
import { type DecodeLimits, decodeLimits } from './limits.js';
import type { Adapter } from './lora.js';
import type { Runtime } from './runtime.js';
import { ROOT } from './tree.js';

/** @internal */
export interface GenerationRequest {
  prompt: readonly number[];
  maxNewTokens: number;
  minNewTokens: number;
  /** At 0, the likeliest token is taken. */
  temperature: number;
  topK: number;
  topP: number;
  stop: readonly string[];
  /** The name of the request's random stream. */
  seed: string;
}

export interface Generated {
  /** The sampled ids, an end token included. */
  completion: number[];
  /**
   * The log-probability of each sampled id, over the whole vocabulary. It is at the request's temperature, or at 1 for
   * a greedy request.
   */
  logProbs: number[];
  /** What ended the completion: an end token, a stop string, `maxNewTokens`, or the end of the model's context. */
  finish: 'end' | 'stop' | 'length' | 'context';
}

/** @internal How a caller on the decoder's own thread follows a request. */
export interface GenerationWatch {
  signal?: AbortSignal;
  /** Called with the ids so far after each token but the last. */
  onTokens?(completion: number[]): void;
}

/** A request that is being generated: one row of the decoder's batch. */
interface BatchRow {
  request: GenerationRequest;
  watch: GenerationWatch;
  tokens: number[];
  logProbs: number[];
  /** The first `cached` tokens are in the tree, and end at `node`. */
  cached: number;
  node: number;
  random: Random | undefined;
  hasStopped(tokens: number[]): boolean;
  resolve(generated: Generated): void;
  reject(error: unknown): void;
}

const utf8 = new TextEncoder();

/**
 * @internal Generates for all pending requests in one batch, which they join and leave at any step. Each request has
 * its own random stream and no row depends on another, so a request's result is the same whatever else is being
 * generated.
 */
export class Decoder {
  private static readonly latest = new WeakMap<Runtime, Decoder>();
  private readonly cache: KeyValueCache;
  private readonly limits: DecodeLimits;
  /** The pending requests, oldest first. Rows past `maxRows` wait. */
  private rows: BatchRow[] = [];
  private maxRows: number;
  private pendingRequests = 0;
  private running = false;

  /** `maxTokens` is the size at which the cache starts to drop tokens. */
  constructor(
    private readonly runtime: Runtime,
    maxTokens?: number,
  ) {
    this.cache = new KeyValueCache(runtime);
    const limits = decodeLimits(runtime.model, runtime.device.memoryBytes);
    this.limits = maxTokens ? { ...decodeLimits(runtime.model, undefined), cacheTokens: maxTokens } : limits;
    this.maxRows = this.limits.rows;
  }

  /** The runtime's decoder. It still caches the tokens of earlier requests, unless the adapter has changed since. */
  static of(runtime: Runtime, adapter: Adapter | undefined): Decoder {
    let decoder = Decoder.latest.get(runtime);
    if (decoder?.cache.isLost) decoder = undefined;
    if (decoder?.cache.holds(adapter)) return decoder;
    if (!decoder || decoder.pendingRequests > 0) decoder = new Decoder(runtime);
    decoder.cache.reset(adapter);
    Decoder.latest.set(runtime, decoder);
    return decoder;
  }

  /** Frees the runtime's cache, once the pending requests are done. */
  static release(runtime: Runtime): void {
    Decoder.latest.delete(runtime);
  }

  async generate(request: GenerationRequest, watch: GenerationWatch = {}): Promise<Generated> {
    const { prompt, stop, temperature, seed } = request;
    this.pendingRequests++;
    try {
      const tokenizer = stop.length > 0 ? await this.runtime.tokenizer() : undefined;
      // A token has at least one byte, so a stop string that has just ended lies within this many tokens.
      const window = Math.max(0, ...stop.map((text) => utf8.encode(text).length)) + 1;
      const hasStopped = (tokens: number[]): boolean => {
        const tail = tokenizer?.decode(tokens.slice(Math.max(prompt.length, tokens.length - window)), {
          skipSpecialTokens: false,
        });
        return stop.some((text) => tail?.includes(text));
      };
      return await new Promise((resolve, reject) => {
        const random = temperature > 0 ? new Random(seed) : undefined;
        this.rows.push({
          request,
          watch,
          tokens: [...prompt],
          logProbs: [],
          cached: 0,
          node: ROOT,
          random,
          hasStopped,
          resolve,
          reject,
        });
        if (!this.running) void this.run();
      });
    } finally {
      this.pendingRequests--;
    }
  }

  private async run(): Promise<void> {
    this.running = true;
    try {
      while (this.rows.length > 0) {
        await this.runtime.pause();
        this.dropAborted();
        if (this.rows.length === 0) break;
        this.evictIfFull();
        await this.sample(this.computePendingTokens());
      }
    } catch (error) {
      for (const row of this.rows.splice(0)) row.reject(error);
      this.cache.keepOnly([]);
    }
    this.maxRows = this.limits.rows;
    this.running = false;
  }

  private dropAborted(): void {
    for (const { watch, reject } of this.rows) if (watch.signal?.aborted) reject(watch.signal.reason);
    this.rows = this.rows.filter(({ watch }) => !watch.signal?.aborted);
  }

  /**
   * When the cache is nearly full, keeps only the oldest rows' tokens. The other rows' tokens are computed again later.
   */
  private evictIfFull(): void {
    const { cache, rows } = this;
    const { cacheTokens, stepTokens } = this.limits;
    if (cache.tree.size + stepTokens <= cacheTokens) return;
    const needed = new Set<number>();
    let count = 0;
    for (const row of rows.slice(0, this.maxRows)) {
      for (let { node } = row; node !== ROOT && !needed.has(node); node = cache.tree.parents[node]) needed.add(node);
      if (count > 0 && needed.size > 0.75 * cacheTokens - stepTokens) break;
      count++;
    }
    // One row that is longer than the cache makes it grow.
    if (rows[0].cached === cache.tree.size) count = 1;
    else
      for (const [i, node] of cache.keepOnly(rows.slice(0, count).map((row) => row.node)).entries())
        rows[i].node = node;
    for (const row of rows.slice(count)) Object.assign(row, { cached: 0, node: ROOT });
    this.maxRows = count < Math.min(rows.length, this.maxRows) ? count : Math.min(this.limits.rows, 2 * this.maxRows);
  }

  /** Computes up to a step's tokens that the tree lacks. Returns the rows that can now choose their next token. */
  private computePendingTokens(): BatchRow[] {
    const { tree, computed } = this.cache;
    const active = this.rows.slice(0, this.maxRows);
    for (const row of active) {
      const long = row.tokens.length > this.runtime.model.config.shortContext;
      // As in transformers, a row that outgrows LongRoPE's short context is computed again from its start.
      if (long && !tree.long[row.node]) Object.assign(row, { cached: 0, node: ROOT });
      for (; row.cached < row.tokens.length; row.cached++) {
        const token = row.tokens[row.cached];
        const node =
          tree.size - computed < this.limits.stepTokens
            ? tree.add(row.node, token, long)
            : tree.find(row.node, token, long);
        if (node === undefined) break;
        row.node = node;
      }
    }
    this.cache.compute();
    return active.filter((row) => row.cached === row.tokens.length);
  }

  private async sample(ready: readonly BatchRow[]): Promise<void> {
    if (ready.length === 0) return;
    const keyOf = ({ node, request }: BatchRow): string => `${node} ${request.temperature}`;
    const distinct = [...new Map(ready.map((row) => [keyOf(row), row])).values()];
    const indexOf = new Map(distinct.map((row, i) => [keyOf(row), i]));
    const draws = ready.map((row) => {
      const { topK, topP, minNewTokens } = row.request;
      const bans = row.logProbs.length < minNewTokens;
      return { row: indexOf.get(keyOf(row)) as number, topK, topP, bans, uniform: row.random?.uniform() };
    });
    const drawn = await this.cache.sample(
      distinct.map(({ node }) => node),
      distinct.map(({ request }) => request.temperature || 1),
      draws,
    );
    for (const [i, row] of ready.entries()) {
      const { token, probability } = drawn[i];
      if (Number.isNaN(probability)) throw new DivergenceError("the model's logits are not finite");
      row.tokens.push(token);
      row.logProbs.push(Math.log(Math.max(probability, 1e-38)));
      const finish = this.finishReason(row);
      const completion = (): number[] => row.tokens.slice(row.request.prompt.length);
      if (finish) {
        this.rows = this.rows.filter((other) => other !== row);
        row.resolve({ completion: completion(), logProbs: row.logProbs, finish });
      } else row.watch.onTokens?.(completion());
    }
  }

  private finishReason({ tokens, logProbs, request, hasStopped }: BatchRow): Generated['finish'] | undefined {
    const { endTokens, context } = this.runtime.model.config;
    if (endTokens.includes(tokens[tokens.length - 1])) return 'end';
    if (hasStopped(tokens)) return 'stop';
    if (logProbs.length >= request.maxNewTokens) return 'length';
    return tokens.length >= context ? 'context' : undefined;
  }
}
