/** An ack costs the relay as much as the keystroke's update that it answers, so a few small ones may be deferred. */
const MAX_DEFERRED_ACKS = 3;
const SMALL_UPDATE_BYTES = 512;
const MAX_DEFERRAL_MS = 400;
/** Updates closer together than this are a stream, and the relay needs prompt acks to pace a stream. */
const MIN_GAP_MS = 30;

/** The last of `count` updates was painted `heldMs` after its arrival, and `deferredMs` ago. */
export type SendAck = (count: number, heldMs: number, deferredMs: number) => void;

/** Decides when one monitor's updates are acked. */
export class AckScheduler {
  private unacked = 0;
  private mayDefer = false;
  private arrivedAt = Number.POSITIVE_INFINITY;
  private paintedAt: number | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly send: SendAck) {}

  arrived(bytes: number): void {
    clearTimeout(this.timer);
    const now = performance.now();
    const isSmallAndIsolated = bytes <= SMALL_UPDATE_BYTES && now - this.arrivedAt >= MIN_GAP_MS;
    this.mayDefer = isSmallAndIsolated && (this.unacked === 0 || this.mayDefer) && this.unacked < MAX_DEFERRED_ACKS;
    this.unacked++;
    this.arrivedAt = now;
    this.paintedAt = null;
  }

  /** Call when every update that has arrived is on the canvas, or only waits for its sound. */
  painted(): void {
    if (this.paintedAt !== null) return;
    this.paintedAt = performance.now();
    if (this.mayDefer) this.timer = setTimeout(() => this.flush(), MAX_DEFERRAL_MS);
    else this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    const now = performance.now();
    const paintedAt = this.paintedAt ?? now;
    if (this.unacked > 0) this.send(this.unacked, paintedAt - this.arrivedAt, now - paintedAt);
    this.unacked = 0;
  }
}
