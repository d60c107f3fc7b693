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
  /** A meter per canvas. */
  private readonly frames = new Map<number, RateMeter>();
  readonly bytes = new RateMeter();
  /** The relay sends them just before each answer. */
  viewerNames: readonly string[] = [];
  private readonly waiting = new Set<(relayStats: RelayStats | null) => void>();

  painted(pane: number): void {
    const meter = this.frames.get(pane) ?? new RateMeter();
    meter.add(1, performance.now());
    this.frames.set(pane, meter);
  }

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
    const meters = [...this.frames.values()];
    return {
      framesPerSecond: Math.max(0, ...meters.map((meter) => meter.perSecond(now))),
      bytesPerSecond: this.bytes.perSecond(now),
      frames: meters.reduce((sum, meter) => sum + meter.total, 0),
      bytes: this.bytes.total,
      delayMs: relayStats?.delay ? relayStats.delay / 1000 : null,
      roundTripMs: relayStats?.roundTrip ? relayStats.roundTrip / 1000 : null,
      viewers: relayStats?.viewers ?? null,
      viewerNames: relayStats ? this.viewerNames : [],
    };
  }
}
