// A log on a shelf. Each link names the one before it, so a job names a log of any length in a few bytes.
import type { Parcel } from './parcel.js';
import type { Shelf } from './shelf.js';

/** A log as it stands: its newest link, and the numbers of its first entry and of the one that comes next. */
export interface ChainView {
  head: Parcel | undefined;
  start: number;
  end: number;
}

interface Link {
  before: Parcel | undefined;
  entry: Parcel;
}

export class ChainWriter<Entry> {
  private readonly links: { link: Parcel; entry: Parcel }[] = [];
  private start = 0;

  constructor(private readonly shelf: Shelf) {}

  get view(): ChainView {
    return { head: this.links.at(-1)?.link, start: this.start, end: this.start + this.links.length };
  }

  /** What must stay on the shelf. */
  get parcels(): Parcel[] {
    return this.links.flatMap(({ link, entry }) => [link, entry]);
  }

  async append(value: Entry): Promise<void> {
    const entry = await this.shelf.put(value);
    this.links.push({ entry, link: await this.shelf.put({ before: this.view.head, entry } satisfies Link) });
  }

  /** Forgets the entries before this number. */
  startAt(start: number): void {
    this.start += this.links.splice(0, start - this.start).length;
  }
}

export class ChainReader<Entry> {
  private next = 0;

  constructor(private readonly shelf: Shelf) {}

  /** Hands over the entries that it has not read yet, oldest first. */
  async catchUp({ head, start, end }: ChainView, apply: (entry: Entry) => void): Promise<void> {
    this.next = Math.max(this.next, start);
    const entries: Parcel[] = [];
    for (let parcel = head; parcel && this.next + entries.length < end; ) {
      const { before, entry } = (await this.shelf.get(parcel)) as Link;
      entries.push(entry);
      parcel = before;
    }
    for (const entry of entries.reverse()) {
      apply((await this.shelf.get(entry)) as Entry);
      this.next++;
    }
  }
}
