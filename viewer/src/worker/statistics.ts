import type { Stats } from "../state.ts";
import { Meter } from "./meter.ts";

const ANSWER_MS = 2000;

/** The fields of a Stats message. Times are in microseconds. */
interface RelayFigures {
  readonly delay: number;
  readonly roundTrip: number;
  readonly viewers: number;
}

/** Joins the viewer's own counts with the relay's figures. */
export class Statistics {
  readonly frames = new Meter();
  readonly bytes = new Meter();
  private readonly waiting = new Set<(figures: RelayFigures | null) => void>();

  /** Waits for the answer to a StatsRequest, but not for long. */
  async afterAnswer(): Promise<Stats> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const figures = await new Promise<RelayFigures | null>((resolve) => {
      this.waiting.add(resolve);
      timer = setTimeout(() => this.answered(null), ANSWER_MS);
    });
    clearTimeout(timer);
    return this.read(figures);
  }

  answered(figures: RelayFigures | null): void {
    for (const resolve of this.waiting) resolve(figures);
    this.waiting.clear();
  }

  read(figures: RelayFigures | null): Stats {
    const now = performance.now();
    return {
      framesPerSecond: this.frames.perSecond(now),
      bytesPerSecond: this.bytes.perSecond(now),
      frames: this.frames.total,
      bytes: this.bytes.total,
      delayMs: figures?.delay ? figures.delay / 1000 : null,
      roundTripMs: figures?.roundTrip ? figures.roundTrip / 1000 : null,
      viewers: figures?.viewers ?? null,
    };
  }
}
