// An append-only log in a blob store. Each link refers to the previous one, so a job refers to a log of any length in a
// few bytes.
import type { BlobRef } from './blob.js';
import type { BlobStore } from './blob-store.js';
import type { LogView } from './protocol.js';

interface Link {
  previous: BlobRef | undefined;
  entry: BlobRef;
}

export class LogWriter<Entry> {
  private readonly links: { link: BlobRef; entry: BlobRef }[] = [];
  private start = 0;

  constructor(private readonly blobs: BlobStore) {}

  get view(): LogView {
    return { head: this.links.at(-1)?.link, start: this.start, end: this.start + this.links.length };
  }

  /** The blobs that the log still needs, which must not be deleted. */
  get refs(): BlobRef[] {
    return this.links.flatMap(({ link, entry }) => [link, entry]);
  }

  async append(value: Entry): Promise<void> {
    const entry = await this.blobs.put(value);
    this.links.push({ entry, link: await this.blobs.put({ previous: this.view.head, entry } satisfies Link) });
  }

  /** Drops the entries before the index `start`. */
  truncateBefore(start: number): void {
    this.start += this.links.splice(0, start - this.start).length;
  }
}

export class LogReader<Entry> {
  private next = 0;

  constructor(private readonly blobs: BlobStore) {}

  /** Calls `apply` with each entry that this reader has not seen yet, oldest first. */
  async catchUp({ head, start, end }: LogView, apply: (entry: Entry) => void): Promise<void> {
    this.next = Math.max(this.next, start);
    const entries: BlobRef[] = [];
    for (let ref = head; ref && this.next + entries.length < end; ) {
      const { previous, entry } = (await this.blobs.get(ref)) as Link;
      entries.push(entry);
      ref = previous;
    }
    for (const entry of entries.reverse()) {
      apply((await this.blobs.get(entry)) as Entry);
      this.next++;
    }
  }
}
