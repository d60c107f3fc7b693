import { problemOf } from "../problems.ts";
import type { Problem } from "../state.ts";
import type { Outline } from "./api.ts";
import type { PendingOutput, PlaybackSettings, PlaybackState } from "./messages.ts";
import type { RecordingReader } from "./reader.ts";
import type { RecordingRenderer } from "./renderer.ts";

/** Playback starts at the first keyframe, unless that comes later than this. */
const MAX_INITIAL_SKIP_MS = 5000;
const MAX_FALLBACKS = 4;
/** Wall-clock time: the range between two paints, and the maximum step after a network or decoder stall. */
const STEP_MS = { min: 15, max: 100, stalled: 500 };
/** Recording time: how much of a skipped idle period is still played, at its start and at its end. */
const IDLE_MARGIN_MS = { start: 700, end: 300 };

/** Advances through a recording by the clock or by seeking. When decoding falls behind, jumps to a seek point. */
export class Playback {
  private outline: Outline = { duration: 0, seek_points: [], activity: [], turns: [], gaps: [], marks: [] };
  private settings: PlaybackSettings = { isPlaying: false, speed: 1, skipsIdle: false, monitor: "" };
  private position = 0;
  private seekId = 0;
  private seekTarget: { to: number; seekId: number } | null = null;
  private mustRewind = true;
  /** The times of the entries on either side of the position. */
  private idle = { from: 0, to: 0 };
  private steppedAt = 0;
  private isRunning = false;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly reader: RecordingReader,
    readonly renderer: RecordingRenderer,
    private readonly report: (moment: PlaybackState, output: PendingOutput) => void,
  ) {}

  setOutline(outline: Outline): void {
    this.outline = outline;
    this.reader.clearEnd();
    if (this.seekId > 0) void this.run();
  }

  updateSettings(settings: PlaybackSettings): void {
    this.mustRewind ||= settings.monitor !== this.settings.monitor;
    if (!this.settings.isPlaying) this.steppedAt = performance.now();
    this.settings = settings;
    if (this.seekId > 0) void this.run();
  }

  /** `seekId` counts from 1. Of the seeks that arrive during another, only the last is performed. */
  seek(to: number, seekId: number): void {
    this.seekTarget = { to, seekId };
    void this.run();
  }

  private async run(): Promise<void> {
    if (this.isRunning) return;
    this.isRunning = true;
    clearTimeout(this.timer);
    let failure: Problem | null;
    do {
      const { to, seekId } = this.seekTarget ?? { to: this.dueNow(), seekId: this.seekId };
      const isSeek = this.seekTarget !== null;
      this.seekTarget = null;
      this.seekId = seekId;
      this.steppedAt = performance.now();
      failure = await this.advance(to).then(() => null, problemOf);
      if (isSeek) this.steppedAt = performance.now();
      const { state, output } = this.renderer.show();
      const view: PlaybackState["view"] = failure
        ? { ...state.view, phase: "reconnecting", problem: failure }
        : state.view;
      this.report({ ...state, view, position: this.position, seekId }, output);
    } while (this.seekTarget || (this.mustRewind && !failure));
    this.isRunning = false;
    if (failure || !this.settings.isPlaying || this.position >= this.outline.duration) return;
    const wait = (this.idle.to - this.position) / this.settings.speed - (performance.now() - this.steppedAt);
    this.timer = setTimeout(() => this.run(), Math.max(STEP_MS.min, Math.min(STEP_MS.max, wait)));
  }

  private dueNow(): number {
    const { isPlaying, speed, skipsIdle } = this.settings;
    if (!isPlaying) return this.position;
    const due = this.position + speed * Math.min(STEP_MS.stalled, performance.now() - this.steppedAt);
    return skipsIdle && due >= this.idle.from + IDLE_MARGIN_MS.start
      ? Math.max(due, this.idle.to - IDLE_MARGIN_MS.end)
      : due;
  }

  private async advance(wanted: number): Promise<void> {
    const { duration, seek_points: points } = this.outline;
    const to = Math.max(Math.min(wanted, duration), Math.min(points[0]?.at ?? 0, MAX_INITIAL_SKIP_MS));
    const last = points.findLastIndex((point) => point.at <= to);
    if (!this.mustRewind && to >= this.position && (points[last]?.offset ?? 0) < this.reader.next)
      return this.playUntil(to);
    this.mustRewind = false;
    // If a seek point is itself damaged, the last picture comes from the one before.
    for (let index = last; index >= Math.max(Math.min(last, 0), last - MAX_FALLBACKS); index--) {
      this.reader.seek(points[index]?.offset ?? 0);
      this.renderer.rewind(this.settings.monitor);
      await this.playUntil(to);
      if (!this.renderer.isBlockedByDamage) break;
    }
  }

  private async playUntil(to: number): Promise<void> {
    const { isPlaying, speed } = this.settings;
    // A jump passes much sound, of which only the end is due.
    const audibleFrom = isPlaying && speed === 1 ? to - STEP_MS.max : Number.POSITIVE_INFINITY;
    this.position = to;
    let entry = await this.reader.peek();
    for (; entry && entry.at <= to; entry = await this.reader.peek()) {
      this.reader.consume();
      this.idle.from = entry.at;
      await this.renderer.apply(entry.message, entry.at > audibleFrom);
    }
    this.idle.to = entry?.at ?? this.outline.duration;
  }
}
