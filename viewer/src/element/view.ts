import { type ChannelMessage, MAX_HISTORY_BYTES, type SubscribeOptions } from "../channels.ts";
import { Clipboard } from "../clipboard/clipboard.ts";
import type { QueryResults, ViewOptions, WorkerEvent } from "../commands.ts";
import type { ControlRequest, Input, TerminalOutput } from "../control.ts";
import { FolderClient } from "../files/folder.ts";
import type { SharedFolder } from "../files.ts";
import { type Link, parseLink, withToken } from "../link.ts";
import { channelUnavailable, problem } from "../problems.ts";
import { SoundOutput } from "../sound/output.ts";
import { hasChannel, INITIAL_STATE, type Problem, type SoundStatus, type Stats, type ViewState } from "../state.ts";
import { SOUND } from "../wire/builtin.ts";
import { ChannelHub } from "./channel-hub.ts";
import { Display } from "./display.ts";
import { InputController } from "./input.ts";
import { callRenewToken } from "./renewal.ts";
import { Resizer } from "./resizer.ts";
import { saveSessionKey, takeSessionKey } from "./session.ts";
import { VisibilityTracker } from "./visibility.ts";
import { WorkerHandle } from "./worker-handle.ts";

/** Returns a token for the link's node, or null to end the session. If it throws, it is retried with backoff. */
export type RenewToken = (node: string) => string | null | Promise<string | null>;

export interface FramewireViewEventMap extends HTMLElementEventMap {
  /** `detail` is the new `state`. */
  statechange: CustomEvent<ViewState>;
  /** The relay or the node refused a request. Streaming continues. */
  refused: CustomEvent<Problem>;
  /** The node's host has replaced the link, to remove another viewer. `detail` is the new token. */
  tokenchange: CustomEvent<string>;
  /** With the attribute `terminal`, the next chunk of the node's terminal output. */
  terminal: CustomEvent<TerminalOutput>;
  /** A message from the node on a subscribed channel. */
  channelmessage: CustomEvent<ChannelMessage>;
  /** `detail` is the new `soundStatus`. */
  soundchange: CustomEvent<SoundStatus>;
}

type Listening<Options> = <Type extends keyof FramewireViewEventMap>(
  type: Type,
  listener: (this: FramewireView, event: FramewireViewEventMap[Type]) => void,
  options?: boolean | Options,
) => void;

const PROPERTIES = ["link", "monitor", "preset", "scaling", "loading", "renewToken", "volume"] as const;

/**
 * `<framewire-view>` shows one or all of a node's monitors, live. Size it like a `div`.
 *
 * The attributes `terminal`, `sound`, `resizes`, `zoomable` and `trackpad` have no matching properties.
 *
 * While the element holds control it forwards mouse, touch and keyboard input. Pressing Escape twice releases control.
 */
export class FramewireView extends HTMLElement {
  /** @internal */
  static readonly observedAttributes = [
    "link",
    "monitor",
    "preset",
    "scaling",
    "loading",
    "terminal",
    "hidden",
    "sound",
    "resizes",
    "zoomable",
    "trackpad",
  ];

  declare addEventListener: Listening<AddEventListenerOptions> & HTMLElement["addEventListener"];
  declare removeEventListener: Listening<EventListenerOptions> & HTMLElement["removeEventListener"];

  /** @internal Lets the page add its on-screen modifier keys to all input. */
  transformInput = (inputs: readonly Input[]): readonly Input[] => inputs;

  readonly #root = this.attachShadow({ mode: "open" });
  readonly #display = new Display(this.#root, () => this.retry());
  readonly #hub = new ChannelHub(
    () => this.#postOptions(),
    (name, data) => {
      if (this.#worker) this.#worker.post({ type: "channelSend", name, data });
      else queueMicrotask(() => this.#onRefused(channelUnavailable(name)));
    },
  );
  readonly #clipboard = new Clipboard(
    this.#hub,
    (inputs) => this.#worker?.post({ type: "input", inputs }),
    (reason) => this.#onRefused(reason),
  );
  readonly #folder = new FolderClient(this.#hub);
  readonly #resizer = new Resizer(this.#hub);
  readonly #sound = new SoundOutput(
    (port) => this.#worker?.post({ type: "soundPort", port }, [port]),
    () => this.#onSoundChange(),
  );
  readonly #input = new InputController(
    this.#display,
    this.#clipboard,
    (inputs) => this.sendInput(inputs),
    () => this.requestControl("give-back"),
  );
  readonly #visibility = new VisibilityTracker(() => this.#update());
  #state = INITIAL_STATE;
  #renewToken: RenewToken | null = null;
  /** The element counts as on screen while a fence is pending. */
  #pendingFences = 0;
  #link: Link | undefined;
  /** Overrides the token of the `link` attribute, until the attribute changes. */
  #replacedToken: string | undefined;
  #sessionKey = "";
  #worker: WorkerHandle | undefined;
  #attached: AbortController | undefined;

  constructor() {
    super();
    this.#root.append(this.#clipboard.offer.element);
    this.#clipboard.offer.onFocusLost = () => this.focus();
    this.#display.onResize = (viewport) => this.#resizer.setViewport(viewport);
  }

  /** The node's link. With `renewToken` set, the link needs no token, as in `https://relay.example/n/desk`. */
  get link(): string {
    return this.getAttribute("link") ?? "";
  }

  set link(link: string | null) {
    this.#reflect("link", link);
  }

  /** A monitor's name, or `all`. Defaults to the link's monitor, or else the primary monitor. */
  get monitor(): string | null {
    return this.getAttribute("monitor");
  }

  set monitor(name: string | null) {
    this.#reflect("monitor", name);
  }

  /**
   * `native`, `sharp`, `smooth` or `steady`. Defaults to the link's preset, or else the best that the bandwidth allows.
   */
  get preset(): string | null {
    return this.getAttribute("preset");
  }

  set preset(name: string | null) {
    this.#reflect("preset", name);
  }

  /** `actual` maps each desktop pixel to one device pixel. */
  get scaling(): "fit" | "actual" {
    return this.getAttribute("scaling") === "actual" ? "actual" : "fit";
  }

  set scaling(scaling: "fit" | "actual") {
    this.#reflect("scaling", scaling);
  }

  /** With `lazy`, the view receives no pictures while off screen, and disconnects after ten seconds there. */
  get loading(): "lazy" | "eager" {
    return this.getAttribute("loading") === "eager" ? "eager" : "lazy";
  }

  set loading(loading: "lazy" | "eager") {
    this.#reflect("loading", loading);
  }

  /** Called when connecting or taking control needs a token, and the link's token is missing or expired. */
  get renewToken(): RenewToken | null {
    return this.#renewToken;
  }

  set renewToken(renew: RenewToken | null) {
    const isFirst = Boolean(renew) && !this.#renewToken;
    this.#renewToken = renew ?? null;
    if (isFirst && this.#state.phase === "failed") this.#reset();
    else this.#postOptions();
  }

  /** From 0 to 1. The element plays the desktop's sound while it has the attribute `sound`. */
  get volume(): number {
    return this.#sound.volume;
  }

  set volume(volume: number) {
    this.#sound.volume = volume;
  }

  get soundStatus(): SoundStatus {
    return this.#sound.status;
  }

  /** The node's shared folder. */
  get files(): SharedFolder {
    return this.#folder;
  }

  /** The same as in the last `statechange`. */
  get state(): ViewState {
    return this.#state;
  }

  /**
   * Resolves when the canvas holds an exact copy of the monitor from some time after this call. Waits through
   * reconnections, while the tab is hidden and until the preset is `native`, and also works off screen. Rejects if the
   * view fails, is removed or gets another link, or if `native` is not allowed.
   */
  fence(): Promise<void> {
    if (this.#state.phase === "failed" || !this.#attached) return this.#reject();
    this.#pendingFences++;
    this.#update();
    return this.#query("fence").finally(() => {
      this.#pendingFences--;
      if (this.#attached) this.#visibility.markActive();
    });
  }

  /** The canvas's contents, at the picture's own size and without the cursor. Rejects while there is no picture. */
  snapshot(): Promise<ImageData> {
    return this.#state.phase === "failed" && !this.#state.picture ? this.#reject() : this.#query("snapshot");
  }

  /** Each call costs one small exchange with the relay. */
  stats(): Promise<Stats> {
    return this.#state.phase === "failed" ? this.#reject() : this.#query("stats");
  }

  /** Requests a keyframe. The relay allows 30 a minute. */
  refresh(): void {
    this.#worker?.post({ type: "refresh" });
  }

  /**
   * `subject` is the id of the asker, or the number of the task, that the request answers. While the view is connected,
   * a `statechange` or `refused` event follows.
   */
  requestControl(request: ControlRequest, subject = 0): void {
    this.#worker?.post({ type: "control", request, subject });
  }

  /**
   * Captures the mouse and sends its movements, until Escape or the end of control. Call it from a click. Requires
   * control and `state.hasRelativeMotion`.
   */
  lockPointer(): Promise<void> {
    return this.#input.lockPointer();
  }

  /** @internal Has transfers yield to input that does not go through `sendInput`. */
  noteInput(inputs: readonly Input[]): void {
    this.#folder.onInput(inputs);
  }

  /** Requires control. */
  sendInput(inputs: readonly Input[]): void {
    this.noteInput(inputs);
    this.#clipboard.send(this.transformInput(inputs));
  }

  /**
   * Delivers the channel's messages as `channelmessage` events, and keeps the view awake. The subscription may be made
   * before the view connects, and lasts through reconnections and link changes until `unsubscribe`.
   */
  subscribe(name: string, options: SubscribeOptions = {}): void {
    const { historyBytes = MAX_HISTORY_BYTES } = options;
    if (!Number.isSafeInteger(historyBytes) || historyBytes < 0) {
      throw new RangeError("`historyBytes` must be a whole number, and not negative.");
    }
    this.#hub.host.set(name, historyBytes);
    this.#update();
  }

  unsubscribe(name: string): void {
    this.#hub.host.delete(name);
    this.#update();
  }

  /**
   * Sends a message to the node, with a string encoded as UTF-8. Throws a `RangeError` above 32 KiB. Messages are not
   * queued: if the channel is unavailable or the relay rejects the message, a `refused` event follows.
   */
  send(name: string, data: Uint8Array | string): void {
    // Copied, because posting a view would clone the whole buffer behind it.
    this.#hub.send(name, typeof data === "string" ? new TextEncoder().encode(data) : new Uint8Array(data));
  }

  /** While this viewer has control, directs key presses to the desktop and opens a phone's keyboard. Never scrolls. */
  override focus(_options?: FocusOptions): void {
    this.#input.focus();
  }

  /** @internal Undoes a pinch. */
  resetZoom(): void {
    this.#display.zoom.reset();
  }

  /** While reconnecting, skips the backoff. After a failure, starts again. */
  retry(): void {
    if (this.#state.phase === "failed") this.#reset();
    else this.#reconnect();
  }

  #reflect(name: string, value: string | null): void {
    if (value) this.setAttribute(name, value);
    else this.removeAttribute(name);
  }

  #reconnect(): void {
    this.#worker?.post({ type: "retry" });
  }

  /** A subclass that overrides this method must call it. */
  connectedCallback(): void {
    // A property that was set before this class was defined shadows its setter.
    for (const name of PROPERTIES.filter((each) => Object.hasOwn(this, each))) {
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#attached = new AbortController();
    const { signal } = this.#attached;
    this.#display.observe(this, signal);
    this.#visibility.observe(this, signal);
    document.addEventListener("visibilitychange", () => this.#update(), { signal });
    const saveSession = () => {
      if (this.#link) saveSessionKey(this.#link, this.#sessionKey);
    };
    window.addEventListener("pagehide", saveSession, { signal });
    window.addEventListener("online", () => this.#reconnect(), { signal });
    this.#reset();
  }

  /** A subclass that overrides this method must call it. */
  disconnectedCallback(): void {
    this.#attached?.abort();
    this.#attached = undefined;
    this.#folder.abortAll(problem("node_left"));
    this.#stop();
    this.#setState({ ...INITIAL_STATE, node: this.#state.node, phase: "asleep" });
    this.#sound.close();
  }

  /** @internal */
  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    if (name === "link" && before !== after) {
      this.#replacedToken = undefined;
      this.#sessionKey = "";
    }
    if (!this.#attached || before === after) return;
    if (name === "link") {
      this.#reset();
      return;
    }
    this.#render();
    if (["monitor", "preset", "loading", "terminal", "hidden", "sound"].includes(name)) this.#update();
  }

  /** Stops the worker, and starts a new one if the view should be awake. */
  #reset(): void {
    if (!this.#attached) return;
    this.#stop();
    this.#display.clear();
    const parsed = parseLink(this.link, "n", !this.#renewToken);
    if (this.#link && (this.#link.base !== parsed.link?.base || this.#link.node !== parsed.link.node)) {
      this.#folder.abortAll(problem("node_left"));
    }
    this.#link = parsed.link && withToken(parsed.link, this.#replacedToken ?? parsed.link.token);
    if (this.#link) this.#sessionKey ||= takeSessionKey(this.#link);
    this.#state = { ...INITIAL_STATE, node: parsed.link?.node ?? "" };
    if (!this.#isNeeded()) {
      this.#setState({ ...this.#state, phase: "asleep" });
      return;
    }
    if (!parsed.link) {
      this.#fail(parsed.problem);
      return;
    }
    const crashed = (cause: unknown) => {
      this.#stop();
      this.#fail(problem("viewer_failed", cause));
    };
    try {
      this.#worker = new WorkerHandle(
        this.#link ?? parsed.link,
        this.#options(),
        this.#sessionKey,
        (event) => this.#receive(event),
        crashed,
      );
      this.#worker.transferCanvas(0, this.#display.addCanvas());
      this.#setState(this.#state);
    } catch (error) {
      crashed(error);
    }
  }

  #stop(): void {
    this.#worker?.stop();
    this.#worker = undefined;
    this.#input.update(INITIAL_STATE);
    this.#updateFeatures(INITIAL_STATE);
  }

  #postOptions(): void {
    this.#worker?.post({ type: "options", options: this.#options() });
  }

  #options(): ViewOptions {
    return {
      monitor: this.getAttribute("monitor") ?? this.#link?.monitor ?? "",
      preset: this.getAttribute("preset") ?? this.#link?.preset ?? "",
      visible: !document.hidden && !this.hidden && (this.#visibility.isOnScreen || this.#isEager()),
      canRenewToken: this.#renewToken !== null,
      terminal: !document.hidden && this.hasAttribute("terminal"),
      subscriptions: this.#hub.subscriptions,
    };
  }

  #isEager(): boolean {
    return this.loading === "eager" || this.#pendingFences > 0;
  }

  #isNeeded(): boolean {
    const { isMine, isAsking } = this.#state.control;
    const isSubscribed = this.hasAttribute("terminal") || this.hasAttribute("sound") || this.#hub.host.size > 0;
    return this.#visibility.wasRecentlyVisible || this.#isEager() || isMine || isAsking || isSubscribed;
  }

  /** Wakes the view or puts it to sleep, or else sends the worker the current options. A failed view stays as it is. */
  #update(): void {
    const { phase } = this.#state;
    if (phase === "failed") return;
    const isAwake = phase !== "asleep";
    if (isAwake !== this.#isNeeded()) {
      this.#reset();
      return;
    }
    this.#postOptions();
    if (!document.hidden) this.#reconnect();
  }

  async #renew(): Promise<void> {
    const worker = this.#worker;
    const { node } = this.#state;
    const result = await callRenewToken(() => (this.#renewToken ? this.#renewToken(node) : null));
    if (worker === this.#worker) worker?.post({ type: "renewal", renewal: result });
  }

  #query<Query extends keyof QueryResults>(query: Query): Promise<QueryResults[Query]> {
    return this.#worker?.query(query) ?? this.#reject();
  }

  #reject(): Promise<never> {
    return Promise.reject(new Error(this.#state.problem?.message ?? "The view is asleep, or not in a document."));
  }

  #receive(event: WorkerEvent): void {
    // A listener may replace the worker, and an ack belongs to the worker that delivered the message.
    const worker = this.#worker;
    switch (event.type) {
      case "state":
        this.#setState(event.state);
        break;
      case "tokenRequest":
        void this.#renew();
        break;
      case "tokenReplaced":
        this.#replaceToken(event.token);
        break;
      case "refused":
        this.#onRefused(event.problem);
        break;
      case "pointerMove":
        this.#display.cursor.move(event.position);
        break;
      case "pointerShape":
        this.#display.cursor.setShape(event.shape);
        break;
      case "terminal":
        this.dispatchEvent(new CustomEvent("terminal", { detail: event.output }));
        worker?.post({ type: "terminalAck", bytes: event.output.data.length });
        break;
      case "channelMessage":
        if (this.#hub.deliver(event.message)) {
          this.dispatchEvent(new CustomEvent("channelmessage", { detail: event.message }));
        }
        worker?.post({ type: "channelAck", receipt: event.receipt });
        break;
    }
  }

  #onSoundChange(): void {
    const detail = this.#sound.status;
    // The worker passes the messages to its decoder.
    this.#hub.listen(SOUND, detail === "playing" ? () => undefined : null);
    this.dispatchEvent(new CustomEvent("soundchange", { detail }));
  }

  #replaceToken(token: string): void {
    this.#replacedToken = token;
    this.dispatchEvent(new CustomEvent("tokenchange", { detail: token }));
  }

  #onRefused(reason: Problem): void {
    if (reason.code === "preset_limited" || reason.code === "budget_spent")
      this.#worker?.rejectPending(reason.message, "fence");
    // The refusal does not say which message was dropped.
    if (reason.code === "input_busy") {
      this.#clipboard.abandonPaste();
      this.#folder.retry();
    }
    this.dispatchEvent(new CustomEvent("refused", { detail: reason }));
  }

  #fail(reason: Problem): void {
    this.#setState({ ...this.#state, phase: "failed", problem: reason, control: INITIAL_STATE.control, channels: [] });
  }

  #setState(state: ViewState): void {
    this.#state = state;
    if (state.phase === "failed") this.#worker?.rejectPending(state.problem?.message ?? "The view has failed.");
    if (state.phase === "failed") this.#folder.abortAll(state.problem ?? problem("viewer_failed"));
    if (state.phase === "failed" && !state.picture) {
      this.#stop();
      this.#display.clear();
    }
    while (this.#worker && this.#display.canvasCount < state.panes.length) {
      this.#worker.transferCanvas(this.#display.canvasCount, this.#display.addCanvas());
    }
    this.#render();
    this.#input.update(state);
    this.dispatchEvent(new CustomEvent("statechange", { detail: state }));
    // Control may have been the only reason to stay awake.
    if (this.#worker && !this.#isNeeded()) this.#update();
  }

  #updateFeatures(state: ViewState): void {
    this.#folder.update(state);
    this.#resizer.update(state, this.hasAttribute("resizes"));
    this.#sound.update(hasChannel(state, SOUND), this.hasAttribute("sound"));
  }

  #render(): void {
    this.#updateFeatures(this.#state);
    this.#display.setZoomable(this.hasAttribute("zoomable"));
    this.#input.setTrackpad(this.hasAttribute("trackpad"));
    const bare = this.#link?.bare ?? false;
    const defaultScaling = bare ? "fill" : "fit";
    this.#display.show(this.#state, this.scaling === "actual" ? "actual" : defaultScaling, bare);
  }
}

// Server-side rendering also imports this module, and a page may load two copies.
if (!globalThis.customElements?.get("framewire-view"))
  globalThis.customElements?.define("framewire-view", FramewireView);

declare global {
  interface HTMLElementTagNameMap {
    "framewire-view": FramewireView;
  }
}
