import type { ViewOptions } from "../commands.ts";
import { VisibilityTracker } from "../element/visibility.ts";
import { WorkerHandle } from "../element/worker-handle.ts";
import type { Link } from "../link.ts";
import { INITIAL_STATE, type ViewState } from "../state.ts";

const OPTIONS: Omit<ViewOptions, "visible"> = {
  monitor: "",
  preset: "steady",
  terminal: false,
  subscriptions: new Map(),
  canRenewToken: false,
};

/** A node's primary monitor at the lowest preset. It is connected only while it is on screen, or recently was. */
export class Thumbnail {
  readonly element = Object.assign(document.createElement("div"), { className: "thumbnail" });
  state = INITIAL_STATE;
  private readonly visibility = new VisibilityTracker(() => this.update());
  private readonly observing = new AbortController();
  private link: Link | null = null;
  private worker: WorkerHandle | undefined;

  constructor(private readonly onChange: () => void) {
    const { signal } = this.observing;
    this.visibility.observe(this.element, signal);
    document.addEventListener("visibilitychange", () => this.update(), { signal });
  }

  /** Null disconnects. */
  setLink(link: Link | null): void {
    if (link?.token === this.link?.token) return;
    this.stop();
    this.link = link;
    this.update();
  }

  close(): void {
    this.observing.abort();
    this.stop();
  }

  private update(): void {
    const options = { ...OPTIONS, visible: this.visibility.isOnScreen };
    if (!this.link || document.hidden || !this.visibility.wasRecentlyVisible) this.stop();
    else if (this.worker) this.worker.post({ type: "options", options });
    else this.start(this.link, options);
  }

  private start(link: Link, options: ViewOptions): void {
    const canvas = Object.assign(document.createElement("canvas"), { hidden: true });
    this.element.replaceChildren(canvas);
    const show = (state: ViewState) => {
      this.state = state;
      // A watermark would be illegible at this size.
      canvas.hidden = state.phase !== "live" || state.watermark !== null;
      this.onChange();
    };
    // As a viewer, because a controller would be given any control that is reserved for this user.
    this.worker = new WorkerHandle(
      { ...link, role: "viewer" },
      options,
      "",
      (event) => {
        if (event.type === "state") show(event.state);
      },
      () => show(INITIAL_STATE),
    );
    this.worker.transferCanvas(0, canvas.transferControlToOffscreen());
  }

  private stop(): void {
    if (!this.worker) return;
    this.worker.stop();
    this.worker = undefined;
    this.element.replaceChildren();
    this.state = INITIAL_STATE;
    this.onChange();
  }
}
