import type { UpdateDecoder } from "../codec/decoder.ts";
import { isKeyframe, MAX_AREA, maxUpdateBytes } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import { type Bytes, FormatError } from "../wire/bytes.ts";
import { AckScheduler, type SendAck } from "./acks.ts";
import type { Painter } from "./painter.ts";

/** The relay's ack window keeps the queue short. These limits only stop a relay that ignores the window. */
const MAX_QUEUE_LENGTH = 65_536;
const MAX_QUEUED_BYTES = 2 * maxUpdateBytes(MAX_AREA);

/** While it catches up, the pipeline paints this often, so that motion goes on instead of jumping. */
const CATCH_UP_PAINT_MS = 14;

export interface PipelineEvents {
  /** Acks updates that have been painted, held for their sound, or discarded. Also called by `close`. */
  finished: SendAck;
  painted(picture: Pixels): void;
  /** The pipeline has closed itself. */
  failed(error: unknown): void;
}

/** Decodes and paints the updates that follow one Watch, in order. */
export class Pipeline {
  private queue: (Bytes | (() => void))[] = [];
  private queuedBytes = 0;
  private readonly acks: AckScheduler;
  private hadKeyframe = false;
  private running = false;
  private paintedAt = 0;
  private arrivedAt = 0;
  private held: { picture: Pixels; timer: ReturnType<typeof setTimeout> } | null = null;
  private closed = false;

  constructor(
    private readonly decoder: UpdateDecoder,
    private readonly painter: Painter,
    private readonly events: PipelineEvents,
  ) {
    this.acks = new AckScheduler(events.finished);
  }

  push(update: Bytes): void {
    this.acks.arrived(update.length);
    this.arrivedAt = performance.now();
    // Updates before the keyframe were already in flight when the Watch was sent.
    this.hadKeyframe ||= isKeyframe(update);
    if (!this.hadKeyframe) return;
    this.queuedBytes += update.length;
    this.enqueue(update);
  }

  /** Calls `reached` once everything pushed so far is on the canvas. */
  mark(reached: () => void): void {
    this.enqueue(reached);
  }

  /**
   * Decodes all that is queued, with whatever arrives meanwhile, and paints the result: `delayMs` after its arrival, or
   * as soon as more comes.
   */
  async run(delayMs: number): Promise<void> {
    if (this.running) return;
    this.running = true;
    try {
      if (this.queue.length > 0) this.paintHeld();
      let picture: Pixels | null = null;
      for (let item = this.queue.shift(); item; item = this.queue.shift()) {
        if (typeof item === "function") {
          // A later update could spoil an exact picture, so the mark does not wait for it.
          this.paint(picture);
          picture = null;
          item();
        } else {
          this.queuedBytes -= item.length;
          picture = await this.decoder.decode(item);
          // Only video lets the browser present a frame before the queue is empty.
          const isCatchingUp = this.queue.length > 0;
          if (isCatchingUp && this.decoder.hadVideo && performance.now() - this.paintedAt >= CATCH_UP_PAINT_MS) {
            this.paint(picture);
            picture = null;
          }
        }
      }
      const waitMs = this.arrivedAt + delayMs - performance.now();
      if (picture && waitMs > 0) this.held = { picture, timer: setTimeout(() => this.paintHeld(), waitMs) };
      else this.paint(picture);
      this.acks.painted();
    } catch (error) {
      if (this.closed) return;
      this.close();
      this.events.failed(error);
    } finally {
      this.running = false;
    }
  }

  /** Discards what is not painted yet. */
  close(): void {
    this.closed = true;
    this.queue = [];
    this.acks.flush();
  }

  private enqueue(item: Bytes | (() => void)): void {
    this.queue.push(item);
    if (this.queue.length > MAX_QUEUE_LENGTH || this.queuedBytes > MAX_QUEUED_BYTES) {
      throw new FormatError("the relay sends updates without waiting for acks");
    }
  }

  private paintHeld(): void {
    if (!this.held) return;
    const { picture, timer } = this.held;
    this.held = null;
    clearTimeout(timer);
    this.paint(picture);
  }

  private paint(picture: Pixels | null): void {
    if (!picture || this.closed) return;
    this.painter.paint(picture, this.decoder.damage);
    this.paintedAt = performance.now();
    this.decoder.damage.clear();
    this.events.painted(picture);
  }
}
