import { problemOf } from "../problems.ts";
import type { Problem } from "../state.ts";
import type { Outline } from "./archive.ts";
import type { Manner, Moment, News } from "./orders.ts";
import type { Scene } from "./scene.ts";
import type { Tape } from "./tape.ts";

/** The wait for the first keyframe is skipped, unless it took longer than this. */
const FIRST_PICTURE_MS = 5000;
const MOST_FALLBACKS = 4;
/** By the viewer's clock: the time between two paints, and the most that a stalled network or decoder skips. */
const STEP_MS = { least: 15, most: 100, stalled: 500 };
/** By the recording's: what is played of a still stretch that is skipped, at its start and at its end. */
const STILL_MS = { start: 700, end: 300 };

/** Moves through a recording, by the clock or by seeks. When decoding falls behind, it leaps to a seek point. */
export class Playback {
  private outline: Outline = { duration: 0, seek_points: [], activity: [], turns: [], gaps: [] };
  private manner: Manner = { isPlaying: false, speed: 1, skipsStills: false, monitor: "" };
  private position = 0;
  private turn = 0;
  private sought: { to: number; turn: number } | null = null;
  private mustRewind = true;
  /** The times of the entries on either side of the position. */
  private still = { from: 0, to: 0 };
  private steppedAt = 0;
  private isRunning = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly tape: Tape,
    private readonly scene: Scene,
    private readonly report: (moment: Moment, news: News) => void,
  ) {}

  setOutline(outline: Outline): void {
    this.outline = outline;
    this.tape.lookAgain();
    if (this.turn > 0) void this.run();
  }

  setManner(manner: Manner): void {
    this.mustRewind ||= manner.monitor !== this.manner.monitor;
    if (!this.manner.isPlaying) this.steppedAt = performance.now();
    this.manner = manner;
    if (this.turn > 0) void this.run();
  }

  /** `turn` counts from 1. Of the seeks that come while one is under way, only the last is made. */
  seek(to: number, turn: number): void {
    this.sought = { to, turn };
    void this.run();
  }

  private async run(): Promise<void> {
    if (this.isRunning) return;
    this.isRunning = true;
    clearTimeout(this.timer);
    let failure: Problem | null;
    do {
      const { to, turn } = this.sought ?? { to: this.dueNow(), turn: this.turn };
      const isSeek = this.sought !== null;
      [this.sought, this.turn, this.steppedAt] = [null, turn, performance.now()];
      failure = await this.advance(to).then(() => null, problemOf);
      if (isSeek) this.steppedAt = performance.now();
      const { state, news } = this.scene.show();
      const view: Moment["view"] = failure ? { ...state.view, phase: "reconnecting", problem: failure } : state.view;
      this.report({ ...state, view, position: this.position, turn }, news);
    } while (this.sought || (this.mustRewind && !failure));
    this.isRunning = false;
    if (failure || !this.manner.isPlaying || this.position >= this.outline.duration) return;
    const wait = (this.still.to - this.position) / this.manner.speed - (performance.now() - this.steppedAt);
    this.timer = setTimeout(() => this.run(), Math.max(STEP_MS.least, Math.min(STEP_MS.most, wait)));
  }

  private dueNow(): number {
    const { isPlaying, speed, skipsStills } = this.manner;
    if (!isPlaying) return this.position;
    const due = this.position + speed * Math.min(STEP_MS.stalled, performance.now() - this.steppedAt);
    return skipsStills && due >= this.still.from + STILL_MS.start ? Math.max(due, this.still.to - STILL_MS.end) : due;
  }

  private async advance(wanted: number): Promise<void> {
    const { duration, seek_points: points } = this.outline;
    const to = Math.max(Math.min(wanted, duration), Math.min(points[0]?.at ?? 0, FIRST_PICTURE_MS));
    const last = points.findLastIndex((point) => point.at <= to);
    if (!this.mustRewind && to >= this.position && (points[last]?.offset ?? 0) < this.tape.next)
      return this.playUntil(to);
    this.mustRewind = false;
    // If a seek point is itself damaged, the last picture comes from the one before.
    for (let index = last; index >= Math.max(Math.min(last, 0), last - MOST_FALLBACKS); index--) {
      this.tape.wind(points[index]?.offset ?? 0);
      this.scene.rewind(this.manner.monitor);
      await this.playUntil(to);
      if (!this.scene.isLostToDamage) break;
    }
  }

  private async playUntil(to: number): Promise<void> {
    this.position = to;
    let entry = await this.tape.peek();
    for (; entry && entry.at <= to; entry = await this.tape.peek()) {
      this.tape.drop();
      this.still.from = entry.at;
      await this.scene.apply(entry.message);
    }
    this.still.to = entry?.at ?? this.outline.duration;
  }
}
