import { UpdateDecoder } from "../codec/decoder.ts";
import { isKeyframe } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import type { Participant } from "../control.ts";
import { choose, wholePicture } from "../monitors.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE, type Monitor, type Problem, type Size, type ViewState } from "../state.ts";
import type { Bytes } from "../wire/bytes.ts";
import type { Message } from "../wire/messages.ts";
import type { Media } from "../worker/media.ts";
import type { Moment, News } from "./orders.ts";

/** One canvas. Its picture stays up until the next keyframe, which may be another monitor's. */
interface Seat {
  readonly decoder: UpdateDecoder;
  awaitsKeyframe: boolean;
  /** Decoded, and not painted yet. */
  fresh: Pixels | null;
  painted: Size | null;
}

/** What a recording's messages add up to. Nothing of it is on screen until `show`. */
export class Scene {
  private monitors: readonly Monitor[] = [];
  private choice = choose([], "");
  private wanted = "";
  private readonly seats: Seat[] = [];
  private gap: Problem | null = null;
  private holder: Participant | null = null;
  private hasTerminal = false;
  private news: News = { terminal: [] };

  constructor(
    private readonly node: string,
    private readonly media: Media,
  ) {}

  /** The next messages are from a seek point. `monitor` is the name of the one to show from there. */
  rewind(monitor: string): void {
    this.wanted = monitor;
    this.news = { pointer: { x: 0, y: 0, visible: false }, terminal: [] };
    for (const seat of this.seats) seat.awaitsKeyframe = true;
  }

  /** Damage has kept it from any keyframe since it was rewound. */
  get isLostToDamage(): boolean {
    return this.gap?.code === "recording_damaged" && this.seats.every((seat) => seat.awaitsKeyframe);
  }

  async apply(message: Message): Promise<void> {
    switch (message.kind) {
      case "update":
        return this.decode(message.monitor, message.data);
      case "monitors":
        return this.arrange(message.monitors);
      case "problem":
        this.gap = {
          code: message.problem.code,
          message: "The recording has a gap here.",
          hint: message.problem.message,
        };
        break;
      case "control":
        this.holder = message.lock.holder;
        this.hasTerminal = message.lock.allowed.terminal;
        break;
      case "pointerMove":
        this.news.pointer = message.position;
        break;
      case "pointerShape":
        this.news.shape = message.shape;
        break;
      case "terminal":
        if (message.output.isFresh) this.news.terminal = [];
        this.news.terminal.push(message.output);
        break;
    }
  }

  show(): { state: Omit<Moment, "position" | "turn">; news: News } {
    const { node, monitors, holder, hasTerminal, news } = this;
    const { shown, whole, isMissing } = this.choice;
    this.seats.forEach((seat, index) => {
      if (!seat.fresh) return;
      this.media.painter(index).paint(seat.fresh, seat.decoder.damage);
      seat.decoder.damage.clear();
      seat.painted = { width: seat.fresh.width, height: seat.fresh.height };
      seat.fresh = null;
    });
    const panes = shown.map((monitor, index) => ({ monitor, picture: this.seats[index].painted }));
    const picture = wholePicture(panes, whole);
    const view: ViewState = {
      ...INITIAL_STATE,
      phase: picture && !this.gap ? "live" : "waiting",
      node,
      monitors,
      monitor: whole,
      missingMonitor: isMissing ? this.wanted : null,
      panes,
      picture,
      problem: this.gap,
    };
    this.news = { terminal: [] };
    return { state: { view, holder, hasTerminal }, news };
  }

  private arrange(monitors: readonly Monitor[]): void {
    const before = this.choice.shown;
    this.monitors = monitors;
    this.choice = choose(monitors, this.wanted);
    this.gap = monitors.length > 0 ? null : { ...problem("no_monitors"), hint: "" };
    this.choice.shown.forEach((monitor, index) => {
      this.seats[index] ??= {
        decoder: new UpdateDecoder(this.media.zstd, this.media.decoders()),
        awaitsKeyframe: true,
        fresh: null,
        painted: null,
      };
      this.seats[index].awaitsKeyframe ||= monitor.id !== before[index]?.id;
    });
  }

  private async decode(monitor: number, update: Bytes): Promise<void> {
    const seat: Seat | undefined = this.seats[this.choice.shown.findIndex((each) => each.id === monitor)];
    if (!seat || (seat.awaitsKeyframe && !isKeyframe(update))) return;
    try {
      seat.fresh = await seat.decoder.decode(update);
      seat.awaitsKeyframe = false;
    } catch (error) {
      seat.awaitsKeyframe = true;
      // It may have wiped the picture.
      if (isKeyframe(update)) seat.fresh = null;
      const hint = "It goes on at the next seek point. For video, use a current Chromium or Firefox, and https.";
      this.gap = { ...problem("decode_failed", error), hint };
    }
  }
}
