import { problem } from "../problems.ts";
import type { Problem } from "../state.ts";
import { type ClipboardType, encodeClipboard, MAX_PART_LENGTH, parseClipboard } from "../wire/builtin.ts";
import type { Bytes } from "../wire/bytes.ts";
import type { ClipboardEntry } from "./entry.ts";

/** In all formats together. */
const MAX_LENGTH = 8 << 20;
/** The parts that may be unanswered, so that pictures and input are not held up. */
const WINDOW = 3;

export interface ExchangeEvents {
  send(payload: Bytes): void;
  /** The desktop's clipboard has changed. `copied` or `withheld` follows. */
  changed(): void;
  copied(entry: ClipboardEntry): void;
  withheld(reason: Problem): void;
}

/** The clipboard channel, for one turn of control. */
export class ClipboardExchange {
  private incoming: { parts: Map<ClipboardType, Bytes[]>; length: number } | null = null;
  private outgoing: Bytes[] = [];
  private unanswered = 0;
  private onPasted: ((failure: Problem | null) => void) | null = null;

  constructor(private readonly events: ExchangeEvents) {
    events.send(encodeClipboard.follow());
  }

  /** Resolves once the desktop has pasted the entry, or with why not. One at a time. */
  async paste(entry: ClipboardEntry): Promise<Problem | null> {
    const length = [...entry.values()].reduce((sum, { size }) => sum + size, 0);
    if (length > MAX_LENGTH) return problem("clipboard_too_large");
    const parts: Bytes[] = [];
    for (const [type, blob] of entry) {
      const buffer = await blob.arrayBuffer().catch(() => null);
      if (!buffer) return problem("clipboard_unreadable");
      const bytes = new Uint8Array(buffer);
      for (let at = 0; at < bytes.length; at += MAX_PART_LENGTH)
        parts.push(encodeClipboard.part(type, bytes.subarray(at, at + MAX_PART_LENGTH)));
    }
    return new Promise((resolve) => {
      this.onPasted = resolve;
      this.events.send(encodeClipboard.begin());
      this.outgoing = [...parts, encodeClipboard.end(length)];
      this.unanswered = 0;
      this.flush();
    });
  }

  /** For when a message was refused, and so is never answered. */
  abandonPaste(): void {
    this.outgoing = [];
    this.onPasted?.(null);
  }

  receive(payload: Bytes): void {
    const message = parseClipboard(payload);
    switch (message?.kind) {
      case "begin":
        this.incoming = { parts: new Map(), length: 0 };
        this.events.changed();
        break;
      case "part":
        this.events.send(encodeClipboard.received());
        if (message.type) this.addPart(message.type, message.data);
        break;
      case "end": {
        const parts = [...(this.incoming?.parts ?? [])];
        this.incoming = null;
        if (parts.length > 0)
          this.events.copied(new Map(parts.map(([type, data]) => [type, new Blob(data, { type })])));
        break;
      }
      case "received":
        this.unanswered--;
        this.flush();
        break;
      case "pasted":
        this.onPasted?.(message.problem);
        break;
      case "withheld":
        this.events.changed();
        this.events.withheld(message.problem);
        break;
    }
  }

  private addPart(type: ClipboardType, data: Bytes): void {
    const { incoming } = this;
    if (!incoming || data.length === 0) return;
    incoming.length += data.length;
    if (!incoming.parts.has(type)) incoming.parts.set(type, []);
    incoming.parts.get(type)?.push(data);
    if (incoming.length > MAX_LENGTH) this.incoming = null;
  }

  private flush(): void {
    for (const payload of this.outgoing.splice(0, Math.max(0, WINDOW - this.unanswered))) {
      this.unanswered++;
      this.events.send(payload);
    }
  }
}
