const BUCKET_MS = 100;
const BUCKETS = 20;

/** A total, and its rate over the last two seconds. Buckets advance on use, so no timer is needed. */
export class RateMeter {
  total = 0;
  private readonly buckets = new Float64Array(BUCKETS);
  private newest = 0;

  add(amount: number, now: number): void {
    this.advance(now);
    this.buckets[this.newest % BUCKETS] += amount;
    this.total += amount;
  }

  perSecond(now: number): number {
    this.advance(now);
    const spanMs = (BUCKETS - 1) * BUCKET_MS + (now % BUCKET_MS);
    return (this.buckets.reduce((sum, amount) => sum + amount, 0) * 1000) / spanMs;
  }

  private advance(now: number): void {
    const current = Math.floor(now / BUCKET_MS);
    for (let bucket = Math.max(this.newest, current - BUCKETS) + 1; bucket <= current; bucket++) {
      this.buckets[bucket % BUCKETS] = 0;
    }
    this.newest = current;
  }
}
