import type { Answers, Notice, Wish } from "../commands.ts";
import type { ControlRequest, Input, TerminalOutput } from "../control.ts";
import { type Link, parseLink, withToken } from "../link.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE, type Problem, type Stats, type ViewState } from "../state.ts";
import { Hands } from "./hands.ts";
import { Remote } from "./remote.ts";
import { renewal } from "./renewal.ts";
import { saveSessionKey, takeSessionKey } from "./session.ts";
import { Sight } from "./sight.ts";
import { Stage } from "./stage.ts";

/** Gives a token for the link's node, or null to end the viewing. If it throws, it is called again after a while. */
export type RenewToken = (node: string) => string | null | Promise<string | null>;

export interface FramewireViewEventMap extends HTMLElementEventMap {
  /** Its `detail` is the new `state`. */
  statechange: CustomEvent<ViewState>;
  /** Something that the relay or the node would not do. The picture goes on. */
  refused: CustomEvent<Problem>;
  /** The node's host has replaced the link, to remove another viewer. Its `detail` is the token to use from now on. */
  tokenchange: CustomEvent<string>;
  /** With the attribute `terminal`, the next piece of the node's terminal. */
  terminal: CustomEvent<TerminalOutput>;
}

type Listening<Options> = <Type extends keyof FramewireViewEventMap>(
  type: Type,
  listener: (this: FramewireView, event: FramewireViewEventMap[Type]) => void,
  options?: boolean | Options,
) => void;

const PROPERTIES = ["link", "monitor", "preset", "scaling", "loading", "renewToken"] as const;

/**
 * `<framewire-view>` shows a node's monitor, or all of them, live. Give it a size as you would a `div`.
 *
 * Besides those that are properties too, it has the attribute `terminal`.
 *
 * While it holds control it sends on the pointer, touches and keys by itself, and Escape twice gives control back.
 */
export class FramewireView extends HTMLElement {
  /** @internal */
  static readonly observedAttributes = ["link", "monitor", "preset", "scaling", "loading", "terminal", "hidden"];

  declare addEventListener: Listening<AddEventListenerOptions> & HTMLElement["addEventListener"];
  declare removeEventListener: Listening<EventListenerOptions> & HTMLElement["removeEventListener"];

  readonly #stage = new Stage(this.attachShadow({ mode: "open" }), () => this.retry());
  readonly #hands = new Hands(
    this.#stage,
    (inputs) => this.sendInput(inputs),
    () => this.requestControl("give-back"),
  );
  readonly #sight = new Sight(() => this.#follow());
  #state = INITIAL_STATE;
  #renewToken: RenewToken | null = null;
  /** While any is open, it counts as on screen. */
  #fences = 0;
  #link: Link | undefined;
  /** It stands in for the token of the `link` attribute, until that changes. */
  #replacedToken: string | undefined;
  #sessionKey = "";
  #remote: Remote | undefined;
  #attached: AbortController | undefined;

  /** The node's link. With `renewToken` it needs no token, as in `https://relay.example/n/desk`. */
  get link(): string {
    return this.getAttribute("link") ?? "";
  }

  set link(link: string | null) {
    this.#reflect("link", link);
  }

  /** A monitor's name, or `all`. By default the link's, or else the main one. */
  get monitor(): string | null {
    return this.getAttribute("monitor");
  }

  set monitor(name: string | null) {
    this.#reflect("monitor", name);
  }

  /** `native`, `sharp`, `smooth` or `steady`. By default the link's, or else the best that the connection carries. */
  get preset(): string | null {
    return this.getAttribute("preset");
  }

  set preset(name: string | null) {
    this.#reflect("preset", name);
  }

  /** `actual` gives one device pixel to each of the desktop's. */
  get scaling(): "fit" | "actual" {
    return this.getAttribute("scaling") === "actual" ? "actual" : "fit";
  }

  set scaling(scaling: "fit" | "actual") {
    this.#reflect("scaling", scaling);
  }

  /** When `lazy`, it takes no picture while it is off screen, and after ten seconds there it disconnects. */
  get loading(): "lazy" | "eager" {
    return this.getAttribute("loading") === "eager" ? "eager" : "lazy";
  }

  set loading(loading: "lazy" | "eager") {
    this.#reflect("loading", loading);
  }

  /** Called when a connection or control needs a token, and the link has none or that has expired. */
  get renewToken(): RenewToken | null {
    return this.#renewToken;
  }

  set renewToken(renew: RenewToken | null) {
    const isFirst = Boolean(renew) && !this.#renewToken;
    this.#renewToken = renew ?? null;
    if (isFirst && this.#state.phase === "failed") this.#reset();
    else this.#remote?.tell({ type: "wish", wish: this.#wish() });
  }

  /** The same as in the last `statechange`. */
  get state(): ViewState {
    return this.#state;
  }

  /**
   * Resolves when the canvas holds, bit for bit, the monitor at some moment after this call. It waits through
   * reconnections, while the tab is hidden and until the preset is `native`, and it works off screen too. It rejects if
   * the view fails, is removed or gets another link, or if `native` is not allowed.
   */
  fence(): Promise<void> {
    if (this.#state.phase === "failed" || !this.#attached) return this.#refuse();
    this.#fences++;
    this.#follow();
    return this.#ask("fence").finally(() => {
      this.#fences--;
      if (this.#attached) this.#sight.touch();
    });
  }

  /** What the canvas holds, at the picture's own size and without the pointer. Rejects while it holds none. */
  snapshot(): Promise<ImageData> {
    return this.#state.phase === "failed" && !this.#state.picture ? this.#refuse() : this.#ask("snapshot");
  }

  /** Each call costs one small exchange with the relay. */
  stats(): Promise<Stats> {
    return this.#state.phase === "failed" ? this.#refuse() : this.#ask("stats");
  }

  /** Asks for the whole picture anew. The relay allows that 30 times a minute. */
  refresh(): void {
    this.#remote?.tell({ type: "refresh" });
  }

  /**
   * `subject` is the asker's id or the task's number that it answers. While the view is connected, this brings a
   * `statechange` or a `refused`.
   */
  requestControl(request: ControlRequest, subject = 0): void {
    this.#remote?.tell({ type: "control", request, subject });
  }

  /** It needs control. */
  sendInput(inputs: readonly Input[]): void {
    this.#remote?.tell({ type: "input", inputs });
  }

  /** Gives the desktop the keyboard while this viewer has control, and on a phone brings that up. It never scrolls. */
  override focus(_options?: FocusOptions): void {
    this.#hands.focus();
  }

  /** While reconnecting, tries now instead of after the back-off. After a failure, starts again. */
  retry(): void {
    if (this.#state.phase === "failed") this.#reset();
    else this.#reconnect();
  }

  #reflect(name: string, value: string | null): void {
    if (value) this.setAttribute(name, value);
    else this.removeAttribute(name);
  }

  #reconnect(): void {
    this.#remote?.tell({ type: "retry" });
  }

  /** A subclass that has its own calls this. */
  connectedCallback(): void {
    // One that was set before this class was defined hides its setter.
    for (const name of PROPERTIES.filter((each) => Object.hasOwn(this, each))) {
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#attached = new AbortController();
    const { signal } = this.#attached;
    this.#stage.observe(this, signal);
    this.#sight.observe(this, signal);
    document.addEventListener("visibilitychange", () => this.#follow(), { signal });
    window.addEventListener("pagehide", () => this.#link && saveSessionKey(this.#link, this.#sessionKey), { signal });
    window.addEventListener("online", () => this.#reconnect(), { signal });
    this.#reset();
  }

  /** A subclass that has its own calls this. */
  disconnectedCallback(): void {
    this.#attached?.abort();
    this.#attached = undefined;
    this.#stop();
    this.#setState({ ...INITIAL_STATE, node: this.#state.node, phase: "asleep" });
  }

  /** @internal */
  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    if (name === "link" && before !== after) this.#replacedToken = undefined;
    if (!this.#attached || before === after) return;
    if (name === "link") this.#reset();
    else if (name === "scaling") this.#render();
    else this.#follow();
  }

  /** Ends what it was doing, and starts anew if it is needed. */
  #reset(): void {
    if (!this.#attached) return;
    this.#stop();
    this.#stage.clear();
    const parsed = parseLink(this.link, "n", !this.#renewToken);
    this.#link = parsed.link && withToken(parsed.link, this.#replacedToken ?? parsed.link.token);
    this.#sessionKey = this.#link ? takeSessionKey(this.#link) : "";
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
      this.#remote = new Remote(
        this.#link ?? parsed.link,
        this.#wish(),
        this.#sessionKey,
        (notice) => this.#receive(notice),
        crashed,
      );
      this.#remote.give(0, this.#stage.addCanvas());
      this.#setState(this.#state);
    } catch (error) {
      crashed(error);
    }
  }

  #stop(): void {
    this.#remote?.stop();
    this.#remote = undefined;
    this.#hands.follow(INITIAL_STATE);
  }

  #wish(): Wish {
    return {
      monitor: this.getAttribute("monitor") ?? this.#link?.monitor ?? "",
      preset: this.getAttribute("preset") ?? this.#link?.preset ?? "",
      visible: !document.hidden && !this.hidden && (this.#sight.isOnScreen || this.#isEager()),
      renews: this.#renewToken !== null,
      terminal: !document.hidden && this.hasAttribute("terminal"),
    };
  }

  #isEager(): boolean {
    return this.loading === "eager" || this.#fences > 0;
  }

  #isNeeded(): boolean {
    const { isMine, isAsking } = this.#state.control;
    return this.#sight.isRecent || this.#isEager() || isMine || isAsking || this.hasAttribute("terminal");
  }

  /** Wakes or goes to sleep, or else tells the worker what is wanted now. A failure stays on show. */
  #follow(): void {
    const { phase } = this.#state;
    if (phase === "failed") return;
    if ((phase === "asleep") === this.#isNeeded()) {
      this.#reset();
      return;
    }
    this.#remote?.tell({ type: "wish", wish: this.#wish() });
    if (!document.hidden) this.#reconnect();
  }

  async #renew(): Promise<void> {
    const [remote, { node }] = [this.#remote, this.#state];
    const answer = await renewal(() => (this.#renewToken ? this.#renewToken(node) : null));
    if (remote === this.#remote) remote?.tell({ type: "renewal", renewal: answer });
  }

  #ask<Question extends keyof Answers>(question: Question): Promise<Answers[Question]> {
    return this.#remote?.ask(question) ?? this.#refuse();
  }

  #refuse(): Promise<never> {
    return Promise.reject(new Error(this.#state.problem?.message ?? "The view is asleep, or not in a document."));
  }

  #receive(notice: Notice): void {
    if (notice.type === "state") this.#setState(notice.state);
    else if (notice.type === "tokenWanted") void this.#renew();
    else if (notice.type === "tokenReplaced") this.#replaceToken(notice.token);
    else if (notice.type === "refused") this.#refused(notice.problem);
    else if (notice.type === "pointerMove") this.#stage.pointer.move(notice.position);
    else if (notice.type === "pointerShape") this.#stage.pointer.setShape(notice.shape);
    else {
      this.dispatchEvent(new CustomEvent("terminal", { detail: notice.output }));
      this.#remote?.tell({ type: "terminalShown", bytes: notice.output.data.length });
    }
  }

  #replaceToken(token: string): void {
    this.#replacedToken = token;
    this.dispatchEvent(new CustomEvent("tokenchange", { detail: token }));
  }

  #refused(why: Problem): void {
    if (why.code === "preset_limited" || why.code === "budget_spent") this.#remote?.giveUp(why.message, "fence");
    this.dispatchEvent(new CustomEvent("refused", { detail: why }));
  }

  #fail(why: Problem): void {
    this.#setState({ ...this.#state, phase: "failed", problem: why, control: INITIAL_STATE.control });
  }

  #setState(state: ViewState): void {
    this.#state = state;
    if (state.phase === "failed") this.#remote?.giveUp(state.problem?.message ?? "The view has failed.");
    if (state.phase === "failed" && !state.picture) {
      this.#stop();
      this.#stage.clear();
    }
    while (this.#remote && this.#stage.canvasCount < state.panes.length) {
      this.#remote.give(this.#stage.canvasCount, this.#stage.addCanvas());
    }
    this.#render();
    this.#hands.follow(state);
    this.dispatchEvent(new CustomEvent("statechange", { detail: state }));
    // Control may have been all that kept it awake.
    if (this.#remote && !this.#isNeeded()) this.#follow();
  }

  #render(): void {
    const bare = this.#link?.bare ?? false;
    const fitting = bare ? "fill" : "fit";
    this.#stage.show(this.#state, this.scaling === "actual" ? "actual" : fitting, bare);
  }
}

// A server that renders pages imports this too, and a page may load two copies.
if (!globalThis.customElements?.get("framewire-view"))
  globalThis.customElements?.define("framewire-view", FramewireView);

declare global {
  interface HTMLElementTagNameMap {
    "framewire-view": FramewireView;
  }
}
