const FIRST_MS = 500;
const LONGEST_MS = 4000;
/** Having run this long without a failure counts as recovered. */
const RECOVERED_MS = 10_000;

/** Doubling delays, jittered so that the viewers of a restarted relay do not all return at once. */
export class Backoff {
  /** Failures in a row. */
  failures = 0;
  private workingSince: number | null = null;

  constructor(private readonly random: () => number = Math.random) {}

  /** Only time will tell whether it lasts: a relay that admits and drops at once must not be hammered. */
  succeeded(now: number): void {
    this.workingSince ??= now;
  }

  /** Returns how many milliseconds to wait. */
  failed(now: number): number {
    if (this.workingSince !== null && now - this.workingSince >= RECOVERED_MS) this.failures = 0;
    this.workingSince = null;
    const longest = Math.min(LONGEST_MS, FIRST_MS * 2 ** this.failures++);
    return (longest * (1 + this.random())) / 2;
  }
}
