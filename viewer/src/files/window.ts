import { MAX_PART_LENGTH } from "../wire/builtin.ts";

const MIN_PART_LENGTH = 1000;
const MIN_SIZE = 2 * MIN_PART_LENGTH;
/** Within the relay's window for a bulk channel. */
const MAX_SIZE = 15 * MAX_PART_LENGTH;
/** The queueing delay that a transfer may cause: this share of the round trip, but no less than timers can tell. */
const TARGET = { share: 0.04, minMs: 2 };
/** The same while there is no input to delay. It is above the jitter of Wi-Fi, which would keep the window closed. */
const IDLE_TARGET_MS = 25;
const FAST_LINK = { maxRoundTripMs: 20, minBytesPerMs: 2500 };
/** The shortest round trip is forgotten after one to two of these periods, in case the path has changed. */
const BASE_PERIOD_MS = 30_000;

/**
 * A delay-based congestion window, as in LEDBAT: a transfer yields before it fills a queue that input would wait in.
 * It needs one answer before its first part.
 */
export class DelayWindow {
  /** The bytes that may be in flight. */
  size = 4 * MIN_SIZE;
  private isSlowStart = true;
  private isInteractive = false;
  private lastRoundTrip = 0;
  private base = { previous: Number.POSITIVE_INFINITY, current: Number.POSITIVE_INFINITY, since: 0 };
  /** A round ends with the answer to the first request that was sent after its start. */
  private round = { startedAt: 0, lowest: Number.POSITIVE_INFINITY };

  get partLength(): number {
    // The window takes a round trip to send, and one part must take well under the target.
    const parts = Math.max(4, (2 * this.shortest) / this.target);
    return Math.max(MIN_PART_LENGTH, Math.min(MAX_PART_LENGTH, Math.floor(this.size / parts)));
  }

  /** Whether the link is so near and wide that the processors add more delay than it does. */
  get isFastLink(): boolean {
    return this.shortest < FAST_LINK.maxRoundTripMs && this.size > FAST_LINK.minBytesPerMs * this.shortest;
  }

  private get target(): number {
    return Math.max(this.isInteractive ? TARGET.minMs : IDLE_TARGET_MS, this.shortest * TARGET.share);
  }

  private get shortest(): number {
    return Math.min(this.base.previous, this.base.current);
  }

  /** Whether someone is using the desktop. When they start, the window drops the queue that it has built. */
  setInteractive(isInteractive: boolean): void {
    const starts = isInteractive && !this.isInteractive;
    this.isInteractive = isInteractive;
    const allowed = this.shortest + this.target;
    if (starts && this.lastRoundTrip > allowed)
      this.size = Math.max(MIN_SIZE, (this.size * allowed) / this.lastRoundTrip);
  }

  /** Times are in milliseconds. Only a request that carried data changes the size. */
  answered(sentAt: number, now: number, hasData: boolean): void {
    const roundTrip = now - sentAt;
    if (now - this.base.since > BASE_PERIOD_MS)
      this.base = { previous: this.base.current, current: roundTrip, since: now };
    this.base.current = Math.min(this.base.current, roundTrip);
    if (!hasData) return;
    this.lastRoundTrip = roundTrip;
    this.round.lowest = Math.min(this.round.lowest, roundTrip);
    if (sentAt < this.round.startedAt) return;
    // On a slow link, even the smallest part takes longer than the target to send.
    const smallestPartMs = (this.shortest * MIN_PART_LENGTH) / this.size;
    const isQueueing = this.round.lowest - this.shortest > Math.max(this.target, 1.5 * smallestPartMs);
    if (isQueueing) this.size *= this.isSlowStart ? 0.5 : 0.85;
    else this.size *= this.isSlowStart ? 1.5 : 1.05;
    this.size = Math.max(MIN_SIZE, Math.min(MAX_SIZE, this.size));
    this.isSlowStart &&= !isQueueing;
    this.round = { startedAt: now, lowest: Number.POSITIVE_INFINITY };
  }
}
