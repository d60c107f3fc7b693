import { SOUND } from "../wire/builtin.ts";
import { FormatError, Reader } from "../wire/bytes.ts";
import { type Message, parseMessage } from "../wire/messages.ts";
import type { Chunk } from "./api.ts";

/** Stepping back replays from the last seek point, so recent chunks are cached. */
const MAX_CACHE_BYTES = 8 * 2 ** 20;

export interface Entry {
  readonly at: number;
  readonly message: Message;
}

/** Reads a recording's entries in order, and prefetches one chunk. */
export class RecordingReader {
  /** The offset of the chunk after the one being read. */
  next = 0;
  private reader = new Reader(new Uint8Array());
  private peeked: Entry | null = null;
  private hasEnded = false;
  private soundId = -1;
  /** Keyed by offset, least recently used first. */
  private readonly cache = new Map<number, Chunk>();
  private prefetch: { offset: number; chunk: Promise<Chunk | null> } | null = null;

  constructor(private readonly fetch: (offset: number) => Promise<Chunk>) {}

  seek(offset: number): void {
    this.next = offset;
    this.reader = new Reader(new Uint8Array());
    this.peeked = null;
    this.hasEnded = false;
  }

  /** Call when the recording has grown. */
  clearEnd(): void {
    this.hasEnded = false;
  }

  /** The next entry, or null at the end. May be called again after a failure. */
  async peek(): Promise<Entry | null> {
    while (!this.peeked && !(this.hasEnded && this.reader.remaining === 0)) {
      if (this.reader.remaining > 0) this.peeked = this.read();
      else await this.load();
    }
    return this.peeked;
  }

  consume(): void {
    this.peeked = null;
  }

  /** Returns null for an entry that is malformed or not for the player. */
  private read(): Entry | null {
    let isFramed = false;
    try {
      const at = this.reader.uint();
      const body = this.reader.bytes();
      isFramed = true;
      const message = parseMessage(body);
      if (message?.kind === "channels") this.soundId = message.channels.findIndex(({ name }) => name === SOUND);
      // The player shows no other channel, and their messages must not count as activity when skipping stills.
      if (!message || (message.kind === "channelData" && message.message.id !== this.soundId)) return null;
      return { at, message };
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      if (!isFramed) this.reader.skip(this.reader.remaining);
      return null;
    }
  }

  private async load(): Promise<void> {
    const offset = this.next;
    const prefetched = this.cache.get(offset) ?? (this.prefetch?.offset === offset ? await this.prefetch.chunk : null);
    // A prefetched end of the recording may be out of date.
    const chunk = prefetched?.entries.length ? prefetched : await this.fetch(offset);
    this.reader = new Reader(chunk.entries);
    this.next = chunk.next;
    this.hasEnded = chunk.entries.length === 0;
    if (this.prefetch?.offset === offset) this.prefetch = null;
    if (this.hasEnded) return;
    this.addToCache(offset, chunk);
    if (!this.cache.has(chunk.next) && this.prefetch?.offset !== chunk.next)
      this.prefetch = { offset: chunk.next, chunk: this.fetch(chunk.next).catch(() => null) };
  }

  private addToCache(offset: number, chunk: Chunk): void {
    this.cache.delete(offset);
    this.cache.set(offset, chunk);
    let excess = [...this.cache.values()].reduce((sum, each) => sum + each.entries.length, -MAX_CACHE_BYTES);
    for (const [key, { entries }] of this.cache) {
      if (excess <= 0) break;
      this.cache.delete(key);
      excess -= entries.length;
    }
  }
}
