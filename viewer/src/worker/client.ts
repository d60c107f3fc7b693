import { isKeyframe, keyframeArea } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import type { Notice, Renewal, Wish } from "../commands.ts";
import { type ControlLock, type ControlRequest, type Input, NO_CONTROL } from "../control.ts";
import { type Link, withToken } from "../link.ts";
import { assignSeats, choose, MAX_SHOWN_AREA, wholePicture } from "../monitors.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE, type Monitor, type Problem, type Size, type Stats, type ViewState } from "../state.ts";
import { type Bytes, FormatError } from "../wire/bytes.ts";
import { TERMINAL_OVERHEAD } from "../wire/control.ts";
import { MAX_ITEMS } from "../wire/fields.ts";
import { Joiner } from "../wire/joiner.ts";
import { encode, type Message } from "../wire/messages.ts";
import { Backoff } from "./backoff.ts";
import type { Dialer } from "./channel.ts";
import { Connection } from "./connection.ts";
import type { Media } from "./media.ts";
import { Statistics } from "./statistics.ts";
import { Watcher } from "./watcher.ts";

const MOST_ACTIVITIES = 200;
/** The relay takes 5 s without an ack for an outage, and one update may take longer. */
const PROGRESS_PERIOD_MS = 1000;
/** Each problem with those that follow from it, and say less. A share may have a relay of its own. */
const CONSEQUENCES = new Map([
  ["relay_stopping", ["relay_unreachable"]],
  ["share_ended", ["relay_stopping", "relay_unreachable"]],
]);

/** One canvas, and what is on it. */
interface Seat {
  readonly watcher: Watcher;
  monitor: Monitor | null;
  picture: Size | null;
  /** That of the last keyframe, which may not have been decoded yet. */
  area: number;
  /** The picture is of this monitor, and from this connection. */
  current: boolean;
  /** What the relay has said of its stream. */
  stream: Partial<Pick<ViewState, "encoder" | "preset" | "highestPreset" | "presetReason">>;
  decodeProblem: Problem | null;
}

/** A viewer of one link: stays connected, chooses the monitors, and keeps the state that the element shows. */
export class Client {
  state: ViewState;
  private connection: Connection | null = null;
  private joiner = new Joiner();
  private readonly seats: Seat[] = [];
  private readonly statistics = new Statistics();
  private readonly backoff = new Backoff();
  private reconnect: ReturnType<typeof setTimeout> | undefined;
  private stalled = false;
  private progressToldAt = performance.now();
  /** A token is `fresh` from the host until the relay has taken it. */
  private token: "usual" | "awaited" | "fresh" = "usual";
  /** A request for control is made once more, with a new token, if it is refused for an expired one. */
  private request: { bytes: Bytes; isDue: boolean } | null = null;

  private admitted = false;
  /** The relay's number for this connection. */
  private id = 0;
  /** This connection has sent Monitors, so their ids are good. */
  private listed = false;
  private nodeProblem: Problem | null = null;

  constructor(
    private link: Link,
    private wish: Wish,
    /** By this, the relay gives a person's control back after a reload or a lost connection. */
    private readonly sessionKey: string,
    private readonly dialer: Dialer,
    private readonly media: Media,
    private readonly notify: (notice: Notice) => void,
  ) {
    this.state = { ...INITIAL_STATE, node: link.node };
    this.addSeat();
  }

  /** Connects now, unless an attempt is under way or the link has failed for good. */
  connect(): void {
    if (this.connection || this.token === "awaited" || this.state.phase === "failed") return;
    clearTimeout(this.reconnect);
    if (this.link.token === "") {
      this.token = "awaited";
      this.notify({ type: "tokenWanted" });
      return;
    }
    this.joiner = new Joiner();
    this.connection = new Connection(this.link, this.dialer, {
      welcomed: ({ node, presets, id }, transport, fallback) => {
        this.admitted = true;
        this.id = id;
        this.token = "usual";
        if (this.link.role === "controller") this.send(encode.session(this.sessionKey));
        if (this.request?.isDue) this.send(this.request.bytes);
        this.request = null;
        if (this.wish.terminal) this.send(encode.attachTerminal(true));
        this.backoff.succeeded(performance.now());
        this.publish({ node, transport, fallback, presets, activities: [], isRecorded: false, detectsCopies: false });
      },
      message: (message) => this.receive(message),
      caughtUp: () => {
        for (const { watcher } of this.seats) watcher.run();
      },
      ended: (why, retry) => this.ended(why, retry),
    });
    void this.connection.open(this.stalled);
  }

  renewed(renewal: Renewal): void {
    this.token = "fresh";
    if ("failure" in renewal) this.ended(problem("renewal_failed", renewal.failure), true);
    else if (renewal.token === null) this.ended(problem("token_withheld"), false);
    else {
      this.link = withToken(this.link, renewal.token);
      this.connect();
    }
  }

  /** Tells the relay not to hold control for this viewer's return. Returns whether there was any to hold. */
  leave(): boolean {
    const { isMine, isAsking } = this.state.control;
    if (isMine || isAsking) this.send(encode.leave());
    return isMine || isAsking;
  }

  close(): void {
    clearTimeout(this.reconnect);
    this.connection?.close();
    this.connection = null;
    this.admitted = this.listed = false;
    this.nodeProblem = null;
    for (const each of this.seats) {
      each.watcher.watch(null);
      each.current = false;
      each.decodeProblem = null;
    }
    this.statistics.answered(null);
  }

  setWish(wish: Wish): void {
    if (wish.terminal !== this.wish.terminal) this.send(encode.attachTerminal(wish.terminal));
    this.wish = wish;
    if (this.listed) this.choose({});
  }

  requestControl(request: ControlRequest, subject: number): void {
    const bytes = encode.controlRequest(request, subject);
    this.request = ["take", "ask", "approve"].includes(request) ? { bytes, isDue: false } : null;
    this.send(bytes);
  }

  input(inputs: readonly Input[]): void {
    for (let at = 0; at < inputs.length; at += MAX_ITEMS) this.send(encode.input(inputs.slice(at, at + MAX_ITEMS)));
  }

  terminalShown(bytes: number): void {
    this.send(encode.terminalAck(bytes + TERMINAL_OVERHEAD));
  }

  /** Anything before Welcome could get ahead of Hello. */
  private send(bytes: Bytes): void {
    if (this.admitted) this.connection?.send(bytes);
  }

  refresh(): void {
    for (const { id } of this.watched()) this.connection?.send(encode.refresh(id));
  }

  async fence(): Promise<void> {
    let asked: readonly Seat[];
    const inUse = () => this.seats.filter((each, index) => each.monitor || (index === 0 && !this.state.monitor));
    // More monitors may be shown by the time that these have answered.
    do {
      asked = inUse();
      await Promise.all(asked.map(({ watcher }) => watcher.fence()));
    } while (inUse().some((each) => !asked.includes(each)));
  }

  async stats(): Promise<Stats> {
    const [first] = this.watched();
    if (!first) return this.statistics.read(null);
    this.connection?.send(encode.statsRequest(first.id));
    return this.statistics.afterAnswer();
  }

  private watched(): Monitor[] {
    return this.seats.flatMap(({ monitor }) => (this.listed && monitor ? [monitor] : []));
  }

  private addSeat(): void {
    const index = this.seats.length;
    const watcher = new Watcher(this.media, this.media.painter(index), {
      send: (bytes) => this.connection?.send(bytes),
      painted: (picture) => this.painted(this.seats[index], picture),
      troubled: (trouble) => {
        this.seats[index].decodeProblem = trouble;
        this.publish({});
      },
    });
    this.seats.push({
      watcher,
      monitor: null,
      picture: null,
      area: 0,
      current: false,
      stream: {},
      decodeProblem: null,
    });
  }

  private receive(message: Message): void {
    switch (message.kind) {
      case "update": {
        this.statistics.bytes.add(message.data.length, performance.now());
        const update = this.joiner.push(message.monitor, message.data, message.more);
        if (!update) this.tellProgress(message.monitor);
        else if (isKeyframe(update)) this.makeRoom(message.monitor, keyframeArea(update));
        if (!update || this.seats.some(({ watcher }) => watcher.update(message.monitor, update))) break;
        this.connection?.send(encode.ack(message.monitor, 1));
        break;
      }
      case "monitors":
        for (const monitor of message.monitors) this.joiner.allow(monitor.width, monitor.height);
        this.listed = true;
        this.nodeProblem = message.monitors.length === 0 ? problem("no_monitors") : null;
        this.choose({ source: message.source, monitors: message.monitors });
        break;
      case "problem":
        this.nodeProblem = message.problem;
        this.publish({});
        break;
      case "laneInfo":
        this.describeStream(message.monitor, { encoder: message.encoder });
        break;
      case "presetInUse": {
        const presetReason = message.reason.code ? message.reason : null;
        this.describeStream(message.monitor, { preset: message.preset, highestPreset: message.highest, presetReason });
        break;
      }
      case "refused":
        if (this.request && this.isRenewable(message.problem)) {
          this.request.isDue = true;
          this.ended(message.problem, true);
        } else this.notify({ type: "refused", problem: message.problem });
        break;
      case "control":
        this.followLock(message.lock);
        break;
      case "recording":
        this.publish({ isRecorded: message.isOn });
        break;
      case "token":
        this.link = withToken(this.link, message.token);
        this.notify({ type: "tokenReplaced", token: message.token });
        break;
      case "capabilities":
        this.publish({ detectsCopies: message.names.includes("copy-detection") });
        break;
      case "activity": {
        const others = this.state.activities.filter(({ number }) => number !== message.activity.number);
        this.publish({ activities: [...others, message.activity].slice(-MOST_ACTIVITIES) });
        break;
      }
      case "terminal":
        this.notify({ type: "terminal", output: message.output });
        break;
      case "fenceReached":
        if (message.exact) for (const { watcher } of this.seats) watcher.fenceReached(message.monitor, message.id);
        break;
      case "pointerMove":
        this.notify({ type: "pointerMove", position: message.position });
        break;
      case "pointerShape":
        this.notify({ type: "pointerShape", shape: message.shape });
        break;
      case "stats":
        this.statistics.answered(message);
        break;
    }
  }

  /** A keyframe states its own size, which need not be its monitor's. */
  private makeRoom(monitor: number, area: number): void {
    let total = 0;
    for (const seat of this.seats) {
      if (seat.monitor?.id === monitor) seat.area = area;
      if (seat.monitor) total += seat.area;
    }
    if (total > MAX_SHOWN_AREA) throw new FormatError("the pictures are too large together");
  }

  private tellProgress(monitor: number): void {
    if (performance.now() - this.progressToldAt < PROGRESS_PERIOD_MS) return;
    this.progressToldAt = performance.now();
    this.send(encode.ack(monitor, 0));
  }

  private followLock(lock: ControlLock): void {
    const isOffered = this.link.role !== "viewer" && Object.values(lock.allowed).some(Boolean);
    const [isMine, isAsking] = [[lock.holder], lock.askers].map((some) => some.some((each) => each?.id === this.id));
    this.publish({ control: { ...lock, isOffered, mayApprove: this.link.mayApprove, isMine, isAsking } });
  }

  private describeStream(monitor: number, news: Seat["stream"]): void {
    const seat = this.seats.find((each) => each.monitor?.id === monitor);
    if (!seat) return;
    seat.stream = { ...seat.stream, ...news };
    this.publish({});
  }

  private choose(change: Partial<ViewState>): void {
    const { wish } = this;
    const { shown, whole, isMissing } = choose(change.monitors ?? this.state.monitors, wish.monitor);
    assignSeats(
      this.seats.map((each) => each.monitor?.id),
      shown,
    ).forEach((monitor, index) => {
      if (index === this.seats.length) this.addSeat();
      const each = this.seats[index];
      if (monitor?.id !== each.monitor?.id)
        Object.assign(each, { area: 0, current: false, stream: {}, decodeProblem: null });
      // One monitor's picture stays up, dimmed, until the next one's comes, but never in another's place in a spread.
      if (!monitor || (monitor.id !== each.monitor?.id && shown.length > 1)) each.picture = null;
      each.monitor = monitor;
      each.watcher.watch(monitor && wish.visible ? { monitor: monitor.id, preset: wish.preset } : null);
      if (!monitor && (whole || index > 0)) each.watcher.dropFences();
    });
    this.publish({ ...change, monitor: whole, missingMonitor: isMissing ? wish.monitor : null });
  }

  private painted(seat: Seat, { width, height }: Pixels): void {
    this.statistics.frames.add(1, performance.now());
    // The usual paint changes nothing in the state, and must not wake the main thread.
    if (seat.current && !seat.decodeProblem && seat.picture?.width === width && seat.picture.height === height) return;
    seat.current = true;
    seat.picture = { width, height };
    seat.decodeProblem = null;
    this.publish({});
  }

  private isRenewable({ code }: Problem): boolean {
    return code === "token_expired" && this.wish.renews;
  }

  private ended(why: Problem, mayRetry: boolean): void {
    const retry = mayRetry || this.isRenewable(why);
    // An expiry is routine, unless the host's tokens come already expired.
    const isRoutine = this.isRenewable(why) && this.token !== "fresh";
    if (this.isRenewable(why)) this.link = withToken(this.link, "");
    // Control is not to be taken long after someone asked for it.
    if (!isRoutine) this.request = null;
    const before = this.state.problem;
    const shown = before && CONSEQUENCES.get(before.code)?.includes(why.code) ? before : why;
    this.stalled = this.connection?.stalled ?? false;
    this.close();
    if (!retry && why.code.startsWith("token_")) this.forget();
    this.publish({
      phase: retry ? "reconnecting" : "failed",
      problem: isRoutine ? null : shown,
      transport: null,
      fallback: null,
      control: NO_CONTROL,
      isRecorded: false,
    });
    if (isRoutine) this.connect();
    else if (retry) this.reconnect = setTimeout(() => this.connect(), this.backoff.failed(performance.now()));
  }

  /** Nothing of the node stays on show once the link has ended. */
  private forget(): void {
    for (const seat of this.seats) Object.assign(seat, { monitor: null, picture: null });
    this.state = { ...INITIAL_STATE, node: this.state.node };
  }

  private publish(change: Partial<ViewState>): void {
    this.state = { ...this.state, ...this.seats.find((each) => each.monitor)?.stream, ...change };
    const panes = this.seats.map(({ monitor, picture }) => monitor && { monitor, picture });
    this.state = { ...this.state, panes, picture: wholePicture(panes, this.state.monitor) };
    if (this.admitted) {
      const standing = this.nodeProblem ?? this.seats.find((each) => each.decodeProblem)?.decodeProblem ?? null;
      this.state = {
        ...this.state,
        problem: standing,
        phase: this.seats.some((each) => each.current) && !standing ? "live" : "waiting",
      };
    }
    this.notify({ type: "state", state: this.state });
  }
}
