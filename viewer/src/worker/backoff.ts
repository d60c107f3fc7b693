const INITIAL_DELAY_MS = 500;
const MAX_DELAY_MS = 4000;
/** Running this long without a failure resets the delay. */
const RECOVERY_MS = 10_000;

/** Exponential backoff, with jitter so that the viewers of a restarted relay do not all reconnect at once. */
export class Backoff {
  /** Consecutive failures. */
  failures = 0;
  private workingSince: number | null = null;

  constructor(private readonly random: () => number = Math.random) {}

  /** Does not reset the delay yet: a relay that accepts connections and drops them at once must not be flooded. */
  succeeded(now: number): void {
    this.workingSince ??= now;
  }

  /** Returns how many milliseconds to wait. */
  failed(now: number): number {
    if (this.workingSince !== null && now - this.workingSince >= RECOVERY_MS) this.failures = 0;
    this.workingSince = null;
    const maxDelay = Math.min(MAX_DELAY_MS, INITIAL_DELAY_MS * 2 ** this.failures);
    this.failures++;
    return (maxDelay * (1 + this.random())) / 2;
  }
}
