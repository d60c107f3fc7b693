import { Stage } from "../element/stage.ts";
import type { Link } from "../link.ts";
import { problem } from "../problems.ts";
import { INITIAL_STATE, type Problem } from "../state.ts";
import type { Outline } from "./archive.ts";
import { type Manner, type Moment, type News, NO_MOMENT, type Order, type Report } from "./orders.ts";

/** Shows one recording. It fires `statechange`, and `terminal` with each piece of the terminal's output. */
export class Screen extends HTMLElement {
  readonly #stage = new Stage(this.attachShadow({ mode: "open" }), () => this.seek(this.position));
  readonly #snapshots: ((image: ImageData | null) => void)[] = [];
  #worker: Worker | undefined;
  #moment = NO_MOMENT;
  #sought = { to: 0, turn: 0 };
  #manner: Manner = { isPlaying: false, speed: 1, skipsStills: false, monitor: "" };
  #duration = 0;

  connectedCallback(): void {
    this.#stage.keys.hidden = true;
    this.#stage.observe(this, new AbortController().signal);
  }

  get moment(): Moment {
    return this.#moment;
  }

  get duration(): number {
    return this.#duration;
  }

  get isSeeking(): boolean {
    return this.#moment.turn !== this.#sought.turn;
  }

  /** During a seek, where that goes. */
  get position(): number {
    return this.isSeeking ? this.#sought.to : this.#moment.position;
  }

  get manner(): Manner {
    return this.#manner;
  }

  open(link: Link, id: string, outline: Outline, at: number): void {
    this.close({ code: "loading", message: "Loading the recording…", hint: "" });
    this.#worker = new Worker(new URL("player-worker.js", import.meta.url), { name: "framewire-player" });
    this.#worker.onmessage = ({ data: report }: MessageEvent<Report>) =>
      report.type === "moment" ? this.#show(report.moment, report.news) : this.#snapshots.shift()?.(report.image);
    this.#worker.onerror = (event) => this.close(problem("viewer_failed", event.message || "its worker did not load"));
    this.#tell({ type: "open", link, id });
    this.#addCanvases(1);
    this.setOutline(outline);
    this.setManner({});
    this.seek(at);
  }

  /** Shows a sentence instead. */
  close(why: Problem): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    for (const answer of this.#snapshots.splice(0)) answer(null);
    this.#stage.clear();
    this.#sought = { to: 0, turn: 0 };
    this.#duration = 0;
    this.#show({ ...NO_MOMENT, view: { ...INITIAL_STATE, phase: "failed", problem: why } }, { terminal: [] });
  }

  setOutline(outline: Outline): void {
    this.#duration = outline.duration;
    this.#tell({ type: "outline", outline });
  }

  setManner(change: Partial<Manner>): void {
    this.#manner = { ...this.#manner, ...change };
    this.#tell({ type: "manner", manner: this.#manner });
    this.dispatchEvent(new Event("statechange"));
  }

  seek(to: number): void {
    if (!this.#worker) return;
    this.#sought = { to: Math.max(0, Math.min(this.#duration, to)), turn: this.#sought.turn + 1 };
    this.#tell({ type: "seek", ...this.#sought });
    this.dispatchEvent(new Event("statechange"));
  }

  /** What the canvas holds, without the pointer. */
  snapshot(): Promise<ImageData | null> {
    this.#tell({ type: "snapshot" });
    return new Promise((resolve) => (this.#worker ? this.#snapshots.push(resolve) : resolve(null)));
  }

  #tell(order: Order, transfer: Transferable[] = []): void {
    this.#worker?.postMessage(order, transfer);
  }

  #addCanvases(count: number): void {
    for (let pane = this.#stage.canvasCount; pane < count; pane++) {
      const canvas = this.#stage.addCanvas();
      this.#tell({ type: "canvas", pane, canvas }, [canvas]);
    }
  }

  #show(moment: Moment, { pointer, shape, terminal }: News): void {
    this.#moment = moment;
    this.#addCanvases(moment.view.panes.length);
    if (shape) this.#stage.pointer.setShape(shape);
    if (pointer) this.#stage.pointer.move(pointer);
    this.#stage.show(moment.view, "fit", false);
    this.dispatchEvent(new Event("statechange"));
    for (const detail of terminal) this.dispatchEvent(new CustomEvent("terminal", { detail }));
  }
}

customElements.define("framewire-recording", Screen);
