import { isKeyframe, keyframeArea } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import type { ChannelReceipt, RenewalResult, ViewOptions, WorkerEvent } from "../commands.ts";
import { type ControlLock, type ControlRequest, type Input, NO_CONTROL } from "../control.ts";
import { type Link, withToken } from "../link.ts";
import { assignSlots, combinedPictureSize, MAX_SHOWN_AREA, selectMonitors } from "../monitors.ts";
import { channelUnavailable, problem, problemAfter } from "../problems.ts";
import type { SoundDecoder } from "../sound/decoder.ts";
import { INITIAL_STATE, type Monitor, type Problem, type Size, type Stats, type ViewState } from "../state.ts";
import { SOUND } from "../wire/builtin.ts";
import { type Bytes, FormatError } from "../wire/bytes.ts";
import { TERMINAL_OVERHEAD_BYTES } from "../wire/control.ts";
import { MAX_LIST_LENGTH } from "../wire/fields.ts";
import { encode, type Message } from "../wire/messages.ts";
import { UpdateAssembler } from "./assembler.ts";
import { Backoff } from "./backoff.ts";
import { ChannelClient } from "./channels.ts";
import { Connection, type ConnectionEvents } from "./connection.ts";
import { Failover } from "./failover.ts";
import type { Media } from "./media.ts";
import type { Dialer, Stream } from "./socket.ts";
import { Statistics } from "./statistics.ts";
import { Watcher } from "./watcher.ts";

const MAX_ACTIVITIES = 200;
/** The relay treats 5 s without an ack as an outage, and a single update may take longer to arrive. */
const PROGRESS_INTERVAL_MS = 1000;

/** The state of one canvas. */
interface PaneSlot {
  readonly watcher: Watcher;
  monitor: Monitor | null;
  picture: Size | null;
  /** The area of the last keyframe, which may not have been decoded yet. */
  area: number;
  /** The picture is of this monitor, and from this connection. */
  isCurrent: boolean;
  /** What the relay has reported about the monitor's stream. */
  stream: Partial<Pick<ViewState, "encoder" | "preset" | "highestPreset" | "presetReason">>;
  decodeProblem: Problem | null;
}

/** The client for one link: reconnects, selects the monitors, and maintains the state that the element shows. */
export class Client {
  state: ViewState;
  /** While it is set, sound goes to it and not to the main thread. */
  sound: SoundDecoder | null = null;
  private connection: Connection | null = null;
  private assembler = new UpdateAssembler();
  private readonly slots: PaneSlot[] = [];
  private readonly statistics = new Statistics();
  private readonly channels: ChannelClient;
  private readonly backoff = new Backoff();
  private reconnectTimer: ReturnType<typeof setTimeout> | undefined;
  private readonly failover = new Failover();
  private stalled = false;
  private probes = 0;
  private progressSentAt = performance.now();
  /** A token from the host is `fresh` until the relay has accepted it. */
  private tokenState: "accepted" | "requested" | "fresh" = "accepted";
  /** A control request that is refused for an expired token is resent once, with a new token. */
  private request: { bytes: Bytes; shouldResend: boolean } | null = null;

  private isAdmitted = false;
  /** The relay's id for this connection. */
  private id = 0;
  /** Monitors has arrived on this connection, so the monitor ids are valid. */
  private hasMonitors = false;
  private nodeProblem: Problem | null = null;
  private ownName = "";
  private capabilities: readonly string[] = [];

  constructor(
    private link: Link,
    private options: ViewOptions,
    /** Lets the relay restore a user's control, or a guest's admission, after a reload or a lost connection. */
    private readonly sessionKey: string,
    private readonly dialer: Dialer,
    private readonly media: Media,
    private readonly notify: (event: WorkerEvent) => void,
  ) {
    this.state = { ...INITIAL_STATE, node: link.node };
    this.channels = new ChannelClient(options.subscriptions, {
      send: (bytes, stream) => this.send(bytes, stream),
      message: (message, receipt) => {
        if (message.channel !== SOUND || !this.sound) return notify({ type: "channelMessage", message, receipt });
        this.sound.push(message.data);
        this.channels.ack(receipt);
      },
    });
    this.addSlot();
  }

  /** Connects now, unless an attempt is under way or the link has failed for good. */
  connect(): void {
    if (this.connection || this.tokenState === "requested" || this.state.phase === "failed") return;
    clearTimeout(this.reconnectTimer);
    if (this.link.token === "") {
      this.tokenState = "requested";
      this.notify({ type: "tokenRequest" });
      return;
    }
    this.assembler = new UpdateAssembler();
    const events: ConnectionEvents = {
      welcomed: ({ node, presets, id }, transport, fallback) => {
        this.isAdmitted = true;
        this.id = id;
        this.tokenState = "accepted";
        this.capabilities = [];
        if (this.sessionKey) this.send(encode.session(this.sessionKey));
        if (this.request?.shouldResend) this.send(this.request.bytes);
        this.request = null;
        if (this.options.terminal) this.send(encode.attachTerminal(true));
        this.backoff.succeeded(performance.now());
        this.publish({ node, transport, fallback, presets, activities: [], isRecorded: false });
      },
      message: (message) => this.receive(message),
      caughtUp: () => {
        // Whoever has control is waiting for the picture, and gets it at once.
        const delayMs = this.state.control.isMine ? 0 : (this.sound?.pictureDelayMs ?? 0);
        for (const { watcher } of this.slots) watcher.run(delayMs);
      },
      ended: (reason, retry) => this.ended(reason, retry),
    };
    this.connection = new Connection(this.failover.target(this.link), this.dialer, events, this.probes);
    void this.connection.open(this.stalled);
  }

  renewed(renewal: RenewalResult): void {
    this.tokenState = "fresh";
    if ("failure" in renewal) {
      this.ended(problem("renewal_failed", renewal.failure), true);
    } else if (renewal.token === null) {
      this.ended(problem("token_withheld"), false);
    } else {
      this.link = withToken(this.link, renewal.token);
      this.connect();
    }
  }

  /** Tells the relay not to reserve control for this viewer. Returns whether the viewer held or had requested it. */
  leave(): boolean {
    const { isMine, isAsking } = this.state.control;
    if (isMine || isAsking) this.send(encode.leave());
    return isMine || isAsking;
  }

  close(): void {
    clearTimeout(this.reconnectTimer);
    this.connection?.close();
    this.connection = null;
    this.isAdmitted = false;
    this.hasMonitors = false;
    this.nodeProblem = null;
    for (const slot of this.slots) {
      slot.watcher.watch(null);
      slot.isCurrent = false;
      slot.decodeProblem = null;
    }
    this.channels.disconnected();
    this.statistics.answered(null);
  }

  setOptions(options: ViewOptions): void {
    if (options.terminal !== this.options.terminal) this.send(encode.attachTerminal(options.terminal));
    this.channels.setSubscriptions(options.subscriptions);
    this.options = options;
    if (this.hasMonitors) this.updateSelection({});
  }

  requestControl(request: ControlRequest, subject: number): void {
    const bytes = encode.controlRequest(request, subject);
    this.request = ["take", "ask", "approve"].includes(request) ? { bytes, shouldResend: false } : null;
    this.send(bytes);
  }

  input(inputs: readonly Input[]): void {
    for (let at = 0; at < inputs.length; at += MAX_LIST_LENGTH)
      this.send(encode.input(inputs.slice(at, at + MAX_LIST_LENGTH)));
  }

  ackTerminal(bytes: number): void {
    this.send(encode.terminalAck(bytes + TERMINAL_OVERHEAD_BYTES));
  }

  sendOnChannel(name: string, data: Uint8Array): void {
    const isSent = this.channels.send(name, data);
    if (!isSent) this.notify({ type: "refused", problem: channelUnavailable(name) });
  }

  ackChannelMessage(receipt: ChannelReceipt): void {
    this.channels.ack(receipt);
  }

  /** Drops messages before Welcome, because they could overtake Hello. */
  private send(bytes: Bytes, stream?: Stream): void {
    if (this.isAdmitted) this.connection?.send(bytes, stream);
  }

  refresh(): void {
    for (const { id } of this.watched()) this.connection?.send(encode.refresh(id));
  }

  async fence(): Promise<void> {
    let fenced: readonly PaneSlot[];
    const inUse = () => this.slots.filter((each, index) => each.monitor || (index === 0 && !this.state.monitor));
    // More monitors may be shown by the time these fences resolve.
    do {
      fenced = inUse();
      await Promise.all(fenced.map(({ watcher }) => watcher.fence()));
    } while (inUse().some((each) => !fenced.includes(each)));
  }

  async stats(): Promise<Stats> {
    const [first] = this.watched();
    if (!first) return this.statistics.read(null);
    this.connection?.send(encode.statsRequest(first.id));
    return this.statistics.afterAnswer();
  }

  private watched(): Monitor[] {
    return this.slots.flatMap(({ monitor }) => (this.hasMonitors && monitor ? [monitor] : []));
  }

  private addSlot(): void {
    const index = this.slots.length;
    const watcher = new Watcher(this.media, this.media.painter(index), {
      send: (bytes) => this.connection?.send(bytes),
      painted: (picture) => this.painted(this.slots[index], picture),
      decodeFailed: (decodeProblem) => {
        this.slots[index].decodeProblem = decodeProblem;
        this.publish({});
      },
    });
    this.slots.push({
      watcher,
      monitor: null,
      picture: null,
      area: 0,
      isCurrent: false,
      stream: {},
      decodeProblem: null,
    });
  }

  private receive(message: Message): void {
    switch (message.kind) {
      case "update": {
        this.statistics.bytes.add(message.data.length, performance.now());
        const update = this.assembler.push(message.monitor, message.data, message.more);
        if (update) this.receiveUpdate(message.monitor, update);
        else this.reportProgress(message.monitor);
        break;
      }
      case "discard":
        this.assembler.discard(message.monitor);
        break;
      case "monitors":
        for (const monitor of message.monitors) this.assembler.allow(monitor.width, monitor.height);
        this.hasMonitors = true;
        this.nodeProblem = message.monitors.length === 0 ? problem("no_monitors") : null;
        this.updateSelection({ source: message.source, monitors: message.monitors });
        break;
      case "problem":
        this.nodeProblem = message.problem;
        this.publish({});
        break;
      case "laneInfo":
        this.updateStreamInfo(message.monitor, { encoder: message.encoder });
        break;
      case "presetInUse": {
        const presetReason = message.reason.code ? message.reason : null;
        this.updateStreamInfo(message.monitor, {
          preset: message.preset,
          highestPreset: message.highest,
          presetReason,
        });
        break;
      }
      case "refused":
        if (this.request && this.isRenewable(message.problem)) {
          this.request.shouldResend = true;
          this.ended(message.problem, true);
        } else {
          this.notify({ type: "refused", problem: message.problem });
        }
        break;
      case "control":
        this.updateControl(message.lock);
        break;
      case "recording":
        this.publish({ isRecorded: message.isOn });
        break;
      case "token":
        this.link = withToken(this.link, message.token);
        this.notify({ type: "tokenReplaced", token: message.token });
        break;
      case "capabilities":
        this.capabilities = message.names;
        this.publishCapabilities();
        break;
      case "ownName":
        this.ownName = message.name;
        this.publishCapabilities();
        break;
      case "relays":
        this.failover.setOthers(message.relays);
        break;
      case "viewerNames":
        this.statistics.viewerNames = message.names;
        break;
      case "channels":
        this.channels.setDeclared(message.channels);
        this.publish({ channels: message.channels.filter(({ scope }) => this.link.scopes.includes(scope)) });
        break;
      case "channelData":
        this.channels.receive(message.message);
        break;
      case "activity": {
        const others = this.state.activities.filter(({ number }) => number !== message.activity.number);
        this.publish({ activities: [...others, message.activity].slice(-MAX_ACTIVITIES) });
        break;
      }
      case "terminal":
        this.notify({ type: "terminal", output: message.output });
        break;
      case "fenceReached":
        if (!message.exact) break;
        for (const { watcher } of this.slots) watcher.fenceReached(message.monitor, message.id);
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

  private publishCapabilities(): void {
    const has = (name: string) => this.capabilities.includes(name);
    this.publish({
      detectsCopies: has("copy-detection"),
      hasRelativeMotion: has("relative-motion"),
      watermark: has("watermark") ? this.ownName : null,
    });
  }

  private receiveUpdate(monitor: number, update: Bytes): void {
    if (isKeyframe(update)) this.checkTotalArea(monitor, keyframeArea(update));
    const slot = this.slots.find(({ watcher }) => watcher.isWatching(monitor));
    if (slot) slot.watcher.push(update);
    else this.connection?.send(encode.ack(monitor, 1));
  }

  /** A keyframe declares its own size, which may differ from its monitor's. */
  private checkTotalArea(monitor: number, area: number): void {
    let total = 0;
    for (const slot of this.slots) {
      if (slot.monitor?.id === monitor) slot.area = area;
      if (slot.monitor) total += slot.area;
    }
    if (total > MAX_SHOWN_AREA) throw new FormatError("the pictures are too large together");
  }

  private reportProgress(monitor: number): void {
    if (performance.now() - this.progressSentAt < PROGRESS_INTERVAL_MS) return;
    this.progressSentAt = performance.now();
    this.send(encode.ack(monitor, 0));
  }

  private updateControl(lock: ControlLock): void {
    const isOffered = this.link.role !== "viewer" && Object.values(lock.allowed).some(Boolean);
    const isMine = lock.holder?.id === this.id;
    const isAsking = lock.askers.some(({ id }) => id === this.id);
    this.publish({ control: { ...lock, isOffered, mayApprove: this.link.mayApprove, isMine, isAsking } });
  }

  private updateStreamInfo(monitor: number, change: PaneSlot["stream"]): void {
    const slot = this.slots.find((each) => each.monitor?.id === monitor);
    if (!slot) return;
    slot.stream = { ...slot.stream, ...change };
    this.publish({});
  }

  private updateSelection(change: Partial<ViewState>): void {
    const { options } = this;
    const { shown, whole, isMissing } = selectMonitors(change.monitors ?? this.state.monitors, options.monitor);
    const previousIds = this.slots.map((slot) => slot.monitor?.id);
    for (const [index, monitor] of assignSlots(previousIds, shown).entries()) {
      if (index === this.slots.length) this.addSlot();
      const slot = this.slots[index];
      const hasChanged = monitor?.id !== slot.monitor?.id;
      if (hasChanged) {
        slot.area = 0;
        slot.isCurrent = false;
        slot.stream = {};
        slot.decodeProblem = null;
      }
      // A single monitor's old picture stays, dimmed, until the new one arrives. With several monitors it would appear
      // in the wrong place.
      if (!monitor || (hasChanged && shown.length > 1)) slot.picture = null;
      slot.monitor = monitor;
      slot.watcher.watch(monitor && options.visible ? { monitor: monitor.id, preset: options.preset } : null);
      if (!monitor && (whole || index > 0)) slot.watcher.dropFences();
    }
    this.publish({ ...change, monitor: whole, missingMonitor: isMissing ? options.monitor : null });
  }

  private painted(slot: PaneSlot, { width, height }: Pixels): void {
    this.statistics.painted(this.slots.indexOf(slot));
    // A typical paint leaves the state unchanged, and must not wake the main thread.
    if (slot.isCurrent && !slot.decodeProblem && slot.picture?.width === width && slot.picture.height === height)
      return;
    slot.isCurrent = true;
    slot.picture = { width, height };
    slot.decodeProblem = null;
    this.publish({});
  }

  private isRenewable({ code }: Problem): boolean {
    return code === "token_expired" && this.options.canRenewToken;
  }

  private ended(reason: Problem, mayRetry: boolean): void {
    const retry = mayRetry || this.isRenewable(reason);
    // An expiry is routine, unless the host's tokens come already expired.
    const isRoutine = this.isRenewable(reason) && this.tokenState !== "fresh";
    if (this.isRenewable(reason)) this.link = withToken(this.link, "");
    // Control must not be taken long after the user requested it.
    if (!isRoutine) this.request = null;
    const isRelayDown = ["connection_lost", "relay_unreachable", "relay_stopping", "relay_full"].includes(reason.code);
    const hasOtherRelay = isRelayDown && this.failover.advance();
    // A relay that refuses with `moved` may do so again.
    const isMoving = hasOtherRelay || (reason.code === "moved" && this.isAdmitted);
    const displayed = isMoving ? problem("moved") : problemAfter(this.state.problem, reason);
    this.stalled = !hasOtherRelay && (this.connection?.stalled ?? false);
    this.probes = this.connection?.probes ?? this.probes;
    this.close();
    if (!retry && reason.code.startsWith("token_")) this.clearNodeState();
    this.publish({
      phase: retry ? "reconnecting" : "failed",
      problem: isRoutine ? null : displayed,
      transport: null,
      fallback: null,
      control: NO_CONTROL,
      detectsCopies: false,
      hasRelativeMotion: false,
      isRecorded: false,
      channels: [],
    });
    if (isRoutine || isMoving) this.connect();
    else if (retry) this.reconnectTimer = setTimeout(() => this.connect(), this.backoff.failed(performance.now()));
  }

  /** Nothing from the node stays visible once the link has ended. */
  private clearNodeState(): void {
    for (const slot of this.slots) {
      slot.monitor = null;
      slot.picture = null;
    }
    this.state = { ...INITIAL_STATE, node: this.state.node };
  }

  /** Each monitor has a preset of its own. */
  private lowestStream(): PaneSlot["stream"] | undefined {
    const rank = ({ preset }: PaneSlot["stream"]) => this.state.presets.findIndex(({ name }) => name === preset);
    const streams = this.slots.filter((slot) => slot.monitor).map((slot) => slot.stream);
    return streams.sort((a, b) => rank(b) - rank(a))[0];
  }

  private publish(change: Partial<ViewState>): void {
    this.state = { ...this.state, ...this.lowestStream(), ...change };
    const panes = this.slots.map(({ monitor, picture }) => monitor && { monitor, picture });
    this.state = { ...this.state, panes, picture: combinedPictureSize(panes, this.state.monitor) };
    if (this.isAdmitted) {
      const activeProblem = this.nodeProblem ?? this.slots.find((each) => each.decodeProblem)?.decodeProblem ?? null;
      this.state = {
        ...this.state,
        problem: activeProblem,
        phase: this.slots.some((each) => each.isCurrent) && !activeProblem ? "live" : "waiting",
      };
    }
    this.notify({ type: "state", state: this.state });
  }
}
