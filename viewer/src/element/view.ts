import type { Answers, Notice, Wish } from "../commands.ts";
import type { ControlRequest, Input } from "../control.ts";
import { type Link, parseLink } from "../link.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE, type Problem, type Stats, type ViewState } from "../state.ts";
import { Hands } from "./hands.ts";
import { Remote } from "./remote.ts";
import { Stage } from "./stage.ts";

/**
 * `<framewire-view>` shows a node's monitor, or all of them, live. Give it a size as you would a `div`.
 *
 * Attributes: `link`; `monitor` (a name, or `all`) and `preset`, which override the link's; and `scaling`, `fit` (the default) or
 * `actual`. It fires `statechange`, whose `detail` is the new `state`, and `refused`, whose `detail` is the problem
 * with something that the relay would not do.
 *
 * While it holds control it sends on the pointer, touches and keys by itself, and Escape twice gives control back. With
 * the attribute `terminal` it fires `terminal`, whose `detail` is the next piece of the node's terminal.
 */
export class FramewireView extends HTMLElement {
  static readonly observedAttributes = ["link", "monitor", "preset", "scaling", "terminal", "hidden"];

  readonly #stage = new Stage(this.attachShadow({ mode: "open" }), () => this.retry());
  readonly #hands = new Hands(
    this.#stage,
    (inputs) => this.sendInput(inputs),
    () => this.requestControl("give-back"),
  );
  #state = INITIAL_STATE;
  #link: Link | undefined;
  #remote: Remote | undefined;
  #attached: AbortController | undefined;

  get state(): ViewState {
    return this.#state;
  }

  /**
   * Resolves when the canvas holds, bit for bit, the monitor at some moment after this call. It waits through
   * reconnections, while the tab is hidden and until the preset is `native`. It rejects if the view fails, is removed
   * or gets another link, or if `native` is not allowed.
   */
  fence(): Promise<void> {
    return this.#state.phase === "failed" ? this.#refuse() : this.#ask("fence");
  }

  /** What the canvas holds, at the picture's own size and without the pointer. Rejects before the first picture. */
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

  /** `subject` is the asker's id or the task's number that it answers. It brings a `statechange` or a `refused`. */
  requestControl(request: ControlRequest, subject = 0): void {
    this.#remote?.tell({ type: "control", request, subject });
  }

  /** It takes control. */
  sendInput(inputs: readonly Input[]): void {
    this.#remote?.tell({ type: "input", inputs });
  }

  /** Gives the desktop the keyboard while this viewer has control, and on a phone brings that up. */
  override focus(): void {
    this.#hands.focus();
  }

  /** While reconnecting, tries now instead of after the back-off. After a viewing's time is up, starts another. */
  retry(): void {
    if (this.#attached && this.#state.problem?.code === "viewing_ended") this.#start();
    else this.#reconnect();
  }

  #reconnect(): void {
    this.#remote?.tell({ type: "retry" });
  }

  connectedCallback(): void {
    this.#attached = new AbortController();
    const { signal } = this.#attached;
    this.#stage.observe(this, signal);
    document.addEventListener("visibilitychange", () => this.#sendWish(), { signal });
    window.addEventListener("online", () => this.#reconnect(), { signal });
    this.#start();
  }

  disconnectedCallback(): void {
    this.#attached?.abort();
    this.#attached = undefined;
    this.#stop();
  }

  attributeChangedCallback(name: string, before: string | null, after: string | null): void {
    if (!this.#attached || before === after) return;
    if (name === "link") this.#start();
    else if (name === "scaling") this.#render();
    else this.#sendWish();
  }

  #start(): void {
    this.#stop();
    const parsed = parseLink(this.getAttribute("link") ?? "");
    this.#link = parsed.link;
    this.#state = { ...INITIAL_STATE, node: parsed.link?.node ?? "" };
    if (!parsed.link) {
      this.#fail(parsed.problem);
      return;
    }
    const crashed = (cause: unknown) => {
      this.#stop();
      this.#fail(problem("viewer_failed", cause));
    };
    try {
      this.#stage.clear();
      this.#remote = new Remote(parsed.link, this.#wish(), (notice) => this.#receive(notice), crashed);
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
      visible: !document.hidden && !this.hidden,
      terminal: !document.hidden && this.hasAttribute("terminal"),
    };
  }

  #sendWish(): void {
    this.#remote?.tell({ type: "wish", wish: this.#wish() });
    if (!document.hidden) this.#reconnect();
  }

  #ask<Question extends keyof Answers>(question: Question): Promise<Answers[Question]> {
    return this.#remote?.ask(question) ?? this.#refuse();
  }

  #refuse(): Promise<never> {
    return Promise.reject(new Error(this.#state.problem?.message ?? "The view is not in a document."));
  }

  #receive(notice: Notice): void {
    if (notice.type === "state") this.#setState(notice.state);
    else if (notice.type === "refused") this.#refused(notice.problem);
    else if (notice.type === "pointerMove") this.#stage.pointer.move(notice.position);
    else if (notice.type === "pointerShape") this.#stage.pointer.setShape(notice.shape);
    else {
      this.dispatchEvent(new CustomEvent("terminal", { detail: notice.output }));
      this.#remote?.tell({ type: "terminalShown", bytes: notice.output.data.length });
    }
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
    while (this.#remote && this.#stage.canvasCount < state.panes.length) {
      this.#remote.give(this.#stage.canvasCount, this.#stage.addCanvas());
    }
    this.#render();
    this.#hands.follow(state);
    this.dispatchEvent(new CustomEvent("statechange", { detail: state }));
  }

  #render(): void {
    const bare = this.#link?.bare ?? false;
    const fitting = bare ? "fill" : "fit";
    this.#stage.show(this.#state, this.getAttribute("scaling") === "actual" ? "actual" : fitting, bare);
  }
}

customElements.define("framewire-view", FramewireView);

declare global {
  interface HTMLElementTagNameMap {
    "framewire-view": FramewireView;
  }
}
