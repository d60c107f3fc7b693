import { FormatError, Reader } from "../wire/bytes.ts";
import { type Message, parseMessage } from "../wire/messages.ts";
import type { Piece } from "./archive.ts";

/** Stepping back plays again from the last seek point, so the latest pieces are kept. */
const KEPT_BYTES = 8 * 2 ** 20;

export interface Entry {
  readonly at: number;
  readonly message: Message;
}

/** Reads a recording's entries in order, and fetches one piece ahead. */
export class Tape {
  /** The offset of the piece after the one being read. */
  next = 0;
  private reader = new Reader(new Uint8Array());
  private upcoming: Entry | null = null;
  private hasEnded = false;
  /** By offset, the last used last. */
  private readonly kept = new Map<number, Piece>();
  private ahead: { offset: number; piece: Promise<Piece | null> } | null = null;

  constructor(private readonly fetch: (offset: number) => Promise<Piece>) {}

  wind(offset: number): void {
    this.next = offset;
    this.reader = new Reader(new Uint8Array());
    this.upcoming = null;
    this.hasEnded = false;
  }

  /** For a recording that has grown. */
  lookAgain(): void {
    this.hasEnded = false;
  }

  /** The entry that `drop` would pass, or null at the end. After a failure, it can be called again. */
  async peek(): Promise<Entry | null> {
    while (!this.upcoming && !(this.hasEnded && this.reader.remaining === 0)) {
      if (this.reader.remaining > 0) this.upcoming = this.read();
      else await this.load();
    }
    return this.upcoming;
  }

  drop(): void {
    this.upcoming = null;
  }

  /** What cannot be read is left out. */
  private read(): Entry | null {
    let isFramed = false;
    try {
      const [at, body] = [this.reader.uint(), this.reader.bytes()];
      isFramed = true;
      const message = parseMessage(body);
      return message && { at, message };
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      if (!isFramed) this.reader.skip(this.reader.remaining);
      return null;
    }
  }

  private async load(): Promise<void> {
    const offset = this.next;
    const early = this.kept.get(offset) ?? (this.ahead?.offset === offset ? await this.ahead.piece : null);
    // An early look at the end may be out of date.
    const piece = early?.entries.length ? early : await this.fetch(offset);
    this.reader = new Reader(piece.entries);
    this.next = piece.next;
    this.hasEnded = piece.entries.length === 0;
    if (this.ahead?.offset === offset) this.ahead = null;
    if (this.hasEnded) return;
    this.keep(offset, piece);
    if (!this.kept.has(piece.next) && this.ahead?.offset !== piece.next)
      this.ahead = { offset: piece.next, piece: this.fetch(piece.next).catch(() => null) };
  }

  private keep(offset: number, piece: Piece): void {
    this.kept.delete(offset);
    this.kept.set(offset, piece);
    let excess = [...this.kept.values()].reduce((sum, each) => sum + each.entries.length, -KEPT_BYTES);
    for (const [key, { entries }] of this.kept) {
      if (excess <= 0) break;
      this.kept.delete(key);
      excess -= entries.length;
    }
  }
}
