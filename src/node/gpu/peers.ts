import { createRequire } from 'node:module';
import { messageOf } from '../../core/text.js';

export const require = createRequire(import.meta.url);

/** Loads optional packages, and says how to get them if that fails. */
export async function loadPeers<T>(device: string, packages: string, load: () => T | Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    const missing = /MODULE_NOT_FOUND/.test(String((cause as NodeJS.ErrnoException).code));
    const reason = missing ? 'is not installed' : `can't be loaded (${messageOf(cause).split('\n')[0].trim()})`;
    throw new Error(`device '${device}' needs a package that ${reason}. Run: npm install ${packages}`, { cause });
  }
}
