import type { Stats } from "../state.ts";
import { RateMeter } from "./meter.ts";

const STATS_TIMEOUT_MS = 2000;

/** The fields of a Stats message. Times are in microseconds. */
interface RelayStats {
  readonly delay: number;
  readonly roundTrip: number;
  readonly viewers: number;
}

/** Combines the viewer's counters with the relay's statistics. */
export class Statistics {
  readonly frames = new RateMeter();
  readonly bytes = new RateMeter();
  private readonly waiting = new Set<(relayStats: RelayStats | null) => void>();

  /** Waits for the answer to a StatsRequest, up to a timeout. */
  async afterAnswer(): Promise<Stats> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const relayStats = await new Promise<RelayStats | null>((resolve) => {
      this.waiting.add(resolve);
      timer = setTimeout(() => this.answered(null), STATS_TIMEOUT_MS);
    });
    clearTimeout(timer);
    return this.read(relayStats);
  }

  answered(relayStats: RelayStats | null): void {
    for (const resolve of this.waiting) resolve(relayStats);
    this.waiting.clear();
  }

  read(relayStats: RelayStats | null): Stats {
    const now = performance.now();
    return {
      framesPerSecond: this.frames.perSecond(now),
      bytesPerSecond: this.bytes.perSecond(now),
      frames: this.frames.total,
      bytes: this.bytes.total,
      delayMs: relayStats?.delay ? relayStats.delay / 1000 : null,
      roundTripMs: relayStats?.roundTrip ? relayStats.roundTrip / 1000 : null,
      viewers: relayStats?.viewers ?? null,
    };
  }
}
