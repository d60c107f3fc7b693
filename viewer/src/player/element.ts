import { Display } from "../element/display.ts";
import type { Link } from "../link.ts";
import { problem } from "../problems.ts";
import { SoundOutput } from "../sound/output.ts";
import { INITIAL_STATE, type Problem, type SoundStatus } from "../state.ts";
import type { Outline } from "./api.ts";
import {
  INITIAL_PLAYBACK_STATE,
  type PendingOutput,
  type PlaybackSettings,
  type PlaybackState,
  type PlayerCommand,
  type PlayerMessage,
} from "./messages.ts";

/** Plays one recording. Fires `statechange`, `soundchange`, and `terminal` for each chunk of terminal output. */
export class RecordingElement extends HTMLElement {
  static readonly observedAttributes = ["sound"];

  readonly #sound = new SoundOutput(
    (port) => this.#post({ type: "soundPort", port }, [port]),
    () => this.dispatchEvent(new Event("soundchange")),
  );
  readonly #display = new Display(this.attachShadow({ mode: "open" }), () => this.seek(this.position));
  readonly #snapshots: ((image: ImageData | null) => void)[] = [];
  #worker: Worker | undefined;
  #moment = INITIAL_PLAYBACK_STATE;
  #seekTarget = { to: 0, seekId: 0 };
  #settings: PlaybackSettings = { isPlaying: false, speed: 1, skipsIdle: false, monitor: "" };
  #duration = 0;

  connectedCallback(): void {
    this.#display.keyField.hidden = true;
    this.#display.setZoomable(true);
    this.#display.observe(this, new AbortController().signal);
  }

  disconnectedCallback(): void {
    this.#sound.close();
  }

  attributeChangedCallback(): void {
    this.#sound.update(this.#moment.hasSound, this.hasAttribute("sound"));
  }

  get volume(): number {
    return this.#sound.volume;
  }

  set volume(volume: number) {
    this.#sound.volume = volume;
  }

  get soundStatus(): SoundStatus {
    return this.#sound.status;
  }

  get moment(): PlaybackState {
    return this.#moment;
  }

  get duration(): number {
    return this.#duration;
  }

  get isSeeking(): boolean {
    return this.#moment.seekId !== this.#seekTarget.seekId;
  }

  /** During a seek, the target position. */
  get position(): number {
    return this.isSeeking ? this.#seekTarget.to : this.#moment.position;
  }

  get settings(): PlaybackSettings {
    return this.#settings;
  }

  open(link: Link, id: string, outline: Outline, at: number): void {
    this.close({ code: "loading", message: "Loading the recording…", hint: "" });
    this.#worker = new Worker(new URL("player-worker.js", import.meta.url), { name: "framewire-player" });
    this.#worker.onmessage = ({ data: report }: MessageEvent<PlayerMessage>) => {
      if (report.type === "moment") this.#show(report.moment, report.output);
      else this.#snapshots.shift()?.(report.image);
    };
    this.#worker.onerror = (event) => this.close(problem("viewer_failed", event.message || "its worker did not load"));
    this.#post({ type: "open", link, id });
    this.#addCanvases(1);
    this.setOutline(outline);
    this.updateSettings({});
    this.seek(at);
  }

  /** Stops playback and shows the problem instead. */
  close(reason: Problem): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    for (const answer of this.#snapshots.splice(0)) answer(null);
    this.#display.clear();
    this.#seekTarget = { to: 0, seekId: 0 };
    this.#duration = 0;
    this.#show(
      { ...INITIAL_PLAYBACK_STATE, view: { ...INITIAL_STATE, phase: "failed", problem: reason } },
      { terminal: [] },
    );
  }

  setOutline(outline: Outline): void {
    this.#duration = outline.duration;
    this.#post({ type: "outline", outline });
  }

  updateSettings(change: Partial<PlaybackSettings>): void {
    this.#settings = { ...this.#settings, ...change };
    this.#post({ type: "settings", settings: this.#settings });
    this.dispatchEvent(new Event("statechange"));
  }

  seek(to: number): void {
    if (!this.#worker) return;
    this.#seekTarget = { to: Math.max(0, Math.min(this.#duration, to)), seekId: this.#seekTarget.seekId + 1 };
    this.#post({ type: "seek", ...this.#seekTarget });
    this.dispatchEvent(new Event("statechange"));
  }

  /** The canvas's contents, without the cursor. */
  snapshot(): Promise<ImageData | null> {
    if (!this.#worker) return Promise.resolve(null);
    this.#post({ type: "snapshot" });
    return new Promise((resolve) => this.#snapshots.push(resolve));
  }

  #post(command: PlayerCommand, transfer: Transferable[] = []): void {
    this.#worker?.postMessage(command, transfer);
  }

  #addCanvases(count: number): void {
    for (let pane = this.#display.canvasCount; pane < count; pane++) {
      const canvas = this.#display.addCanvas();
      this.#post({ type: "canvas", pane, canvas }, [canvas]);
    }
  }

  #show(moment: PlaybackState, { cursor, shape, terminal }: PendingOutput): void {
    this.#moment = moment;
    this.#sound.update(moment.hasSound, this.hasAttribute("sound"));
    this.#addCanvases(moment.view.panes.length);
    if (shape) this.#display.cursor.setShape(shape);
    if (cursor) this.#display.cursor.move(cursor);
    this.#display.show(moment.view, "fit", false);
    this.dispatchEvent(new Event("statechange"));
    for (const detail of terminal) this.dispatchEvent(new CustomEvent("terminal", { detail }));
  }
}

customElements.define("framewire-recording", RecordingElement);
