/** Waking the relay for an ack costs as much as the keystroke that it answers, so a few small ones may wait. */
const MOST_DEFERRED = 3;
const SMALL_UPDATE = 512;
const LONGEST_DEFERRAL_MS = 400;
/** Updates closer together than this are a stream, which the relay must be able to pace. */
const LEAST_GAP_MS = 30;

/** The last of `count` updates was painted `heldMs` after it came, and that was `deferredMs` ago. */
export type SendAck = (count: number, heldMs: number, deferredMs: number) => void;

/** Decides when one monitor's updates are acked. */
export class Acks {
  private owed = 0;
  private mayWait = false;
  private arrivedAt = Number.POSITIVE_INFINITY;
  private paintedAt: number | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly send: SendAck) {}

  arrived(bytes: number): void {
    clearTimeout(this.timer);
    const now = performance.now();
    const isSmallAndAlone = bytes <= SMALL_UPDATE && now - this.arrivedAt >= LEAST_GAP_MS;
    this.mayWait = isSmallAndAlone && (this.owed === 0 || this.mayWait) && this.owed < MOST_DEFERRED;
    this.owed++;
    this.arrivedAt = now;
    this.paintedAt = null;
  }

  /** Everything that has arrived is on the canvas. */
  painted(): void {
    if (this.paintedAt !== null) return;
    this.paintedAt = performance.now();
    if (this.mayWait) this.timer = setTimeout(() => this.flush(), LONGEST_DEFERRAL_MS);
    else this.flush();
  }

  flush(): void {
    clearTimeout(this.timer);
    const now = performance.now();
    const paintedAt = this.paintedAt ?? now;
    if (this.owed > 0) this.send(this.owed, paintedAt - this.arrivedAt, now - paintedAt);
    this.owed = 0;
  }
}
