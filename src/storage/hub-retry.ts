// Waits for a hub that is busy, or that limits the rate of requests.
import { setTimeout as sleep } from 'node:timers/promises';
import { warn } from '../core/warn.js';
import { HubError } from './hub.js';

/** The pauses in seconds when the hub names none, as in huggingface_hub. */
const PAUSES = [1, 2, 4, 8, 8];
/** The most that one piece of work waits in all. The hub counts its rate limits over five minutes. */
const MAX_WAIT_SECONDS = 900;

/** Runs `attempt`, and again after a pause for as long as the hub answers that it is busy. */
export async function retryWhileBusy<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (let retries = 0, waited = 0; ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof HubError && error.busy)) throw error;
      if (error.waitSeconds === undefined && retries >= PAUSES.length) throw error;
      const seconds = Math.max(error.waitSeconds ?? 0, PAUSES[Math.min(retries, PAUSES.length - 1)]);
      waited += seconds;
      if (waited > MAX_WAIT_SECONDS) throw error;
      warn(`the hub answered ${error.status}; trying again in ${seconds} s`);
      await sleep(1000 * seconds, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }
}
