import type { Pixels } from "../codec/picture.ts";
import type { Notice, Wish } from "../commands.ts";
import type { Link } from "../link.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE, type Problem, type Stats, type ViewState } from "../state.ts";
import { Joiner } from "../wire/joiner.ts";
import { encode, type Message } from "../wire/messages.ts";
import { Backoff } from "./backoff.ts";
import type { Dialer } from "./channel.ts";
import { Connection } from "./connection.ts";
import { Statistics } from "./statistics.ts";
import { type Media, Watcher } from "./watcher.ts";

/** A viewer of one link: stays connected, chooses the monitor, and keeps the state that the element shows. */
export class Client {
  private state: ViewState;
  private connection: Connection | null = null;
  private joiner = new Joiner();
  private readonly watcher: Watcher;
  private readonly statistics = new Statistics();
  private readonly backoff = new Backoff();
  private reconnect: ReturnType<typeof setTimeout> | undefined;
  private stalled = false;

  private admitted = false;
  /** This connection has sent Monitors, so their ids are good. */
  private listed = false;
  /** The canvas shows the chosen monitor, from this connection. */
  private current = false;
  private nodeProblem: Problem | null = null;
  private decodeProblem: Problem | null = null;

  constructor(
    private readonly link: Link,
    private wish: Wish,
    private readonly dialer: Dialer,
    media: Media,
    private readonly notify: (notice: Notice) => void,
  ) {
    this.state = { ...INITIAL_STATE, node: link.node };
    this.watcher = new Watcher(media, {
      send: (bytes) => this.connection?.send(bytes),
      painted: (picture) => this.painted(picture),
      troubled: (trouble) => {
        this.decodeProblem = trouble;
        this.publish({});
      },
    });
  }

  /** Connects now, unless an attempt is under way or the link has failed for good. */
  connect(): void {
    if (this.connection || this.state.phase === "failed") return;
    clearTimeout(this.reconnect);
    this.joiner = new Joiner();
    this.connection = new Connection(this.link, this.dialer, {
      welcomed: (node, transport, fallback, presets) => {
        this.admitted = true;
        this.backoff.succeeded(performance.now());
        this.publish({ node, transport, fallback, presets });
      },
      message: (message) => this.receive(message),
      caughtUp: () => this.watcher.run(),
      ended: (why, retry) => this.ended(why, retry),
    });
    void this.connection.open(this.stalled);
  }

  close(): void {
    clearTimeout(this.reconnect);
    this.connection?.close();
    this.connection = null;
    this.admitted = this.listed = this.current = false;
    this.nodeProblem = this.decodeProblem = null;
    this.watcher.watch(null);
    this.statistics.answered(null);
  }

  setWish(wish: Wish): void {
    this.wish = wish;
    if (this.listed) this.choose({});
  }

  refresh(): void {
    if (this.listed && this.state.monitor) this.connection?.send(encode.refresh(this.state.monitor.id));
  }

  fence(): Promise<void> {
    return this.watcher.fence();
  }

  async stats(): Promise<Stats> {
    if (!this.listed || !this.state.monitor) return this.statistics.read(null);
    this.connection?.send(encode.statsRequest(this.state.monitor.id));
    return this.statistics.afterAnswer();
  }

  private receive(message: Message): void {
    switch (message.kind) {
      case "update": {
        this.statistics.bytes.add(message.data.length, performance.now());
        const update = this.joiner.push(message.monitor, message.data, message.more);
        if (update) this.watcher.update(message.monitor, update);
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
        if (message.monitor !== this.state.monitor?.id) break;
        this.publish({ encoder: message.encoder });
        break;
      case "presetInUse": {
        if (message.monitor !== this.state.monitor?.id) break;
        const presetReason = message.reason.code ? message.reason : null;
        this.publish({ preset: message.preset, highestPreset: message.highest, presetReason });
        break;
      }
      case "refused":
        this.notify({ type: "refused", problem: message.problem });
        break;
      case "fenceReached":
        if (message.exact) this.watcher.fenceReached(message.id);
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

  private choose(change: Partial<ViewState>): void {
    const { wish } = this;
    const monitors = change.monitors ?? this.state.monitors;
    const named = monitors.find((monitor) => monitor.name === wish.monitor);
    const monitor = named ?? monitors.find((each) => each.primary) ?? monitors.at(0) ?? null;
    if (monitor?.id !== this.state.monitor?.id) this.current = false;
    this.watcher.watch(monitor && wish.visible ? { monitor: monitor.id, preset: wish.preset } : null);
    this.publish({ ...change, monitor, missingMonitor: wish.monitor && !named ? wish.monitor : null });
  }

  private painted({ width, height }: Pixels): void {
    this.statistics.frames.add(1, performance.now());
    // The usual paint changes nothing in the state, and must not wake the main thread.
    const { picture } = this.state;
    if (this.current && !this.decodeProblem && picture?.width === width && picture.height === height) return;
    this.current = true;
    this.decodeProblem = null;
    this.publish({ picture: { width, height } });
  }

  private ended(why: Problem, retry: boolean): void {
    this.stalled = this.connection?.stalled ?? false;
    this.close();
    this.publish({ phase: retry ? "reconnecting" : "failed", problem: why, transport: null, fallback: null });
    if (retry) this.reconnect = setTimeout(() => this.connect(), this.backoff.failed(performance.now()));
  }

  private publish(change: Partial<ViewState>): void {
    this.state = { ...this.state, ...change };
    if (this.admitted) {
      const standing = this.nodeProblem ?? this.decodeProblem;
      this.state = { ...this.state, problem: standing, phase: this.current && !standing ? "live" : "waiting" };
    }
    this.notify({ type: "state", state: this.state });
  }
}
