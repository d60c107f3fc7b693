import { INITIAL_STATE, type Size, type ViewState } from "../state.ts";
import { contentSize, isCrisp, place, type Scaling } from "./layout.ts";
import { Pointer } from "./pointer.ts";
import { STYLES } from "./styles.ts";

function create<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, id: string): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), { id });
}

/** The element's shadow DOM: the picture, the pointer, and the sentence that stands in for a current picture. */
export class Stage {
  readonly pointer = new Pointer();
  private readonly scroller = create("div", "scroller");
  private readonly frame = create("div", "frame");
  private readonly notice = create("div", "notice");
  private readonly message = create("p", "message");
  private readonly hint = create("p", "hint");
  private readonly retry = create("button", "retry");
  private canvas = create("canvas", "picture");
  private state = INITIAL_STATE;
  private scaling: Scaling = "fit";
  /** In CSS pixels. */
  private size: Size = { width: 0, height: 0 };

  constructor(root: ShadowRoot, retry: () => void) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLES);
    root.adoptedStyleSheets = [sheet];
    this.retry.addEventListener("click", retry);
    this.scroller.role = "group";
    this.scroller.ariaLabel = "Picture";
    this.frame.append(this.canvas, this.pointer.canvas);
    this.scroller.append(this.frame);
    this.notice.append(this.message, this.hint, this.retry);
    root.append(this.scroller, this.notice);
  }

  /** Follows the host's size and the screen's pixel ratio, until `signal` aborts. */
  observe(host: Element, signal: AbortSignal): void {
    const observer = new ResizeObserver(([entry]) => {
      this.size = entry.contentRect;
      this.layOut();
    });
    observer.observe(host);
    signal.addEventListener("abort", () => observer.disconnect());
    const followRatio = () => {
      this.layOut();
      matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", followRatio, {
        once: true,
        signal,
      });
    };
    followRatio();
  }

  /** A canvas can be handed to a worker only once, so each worker gets a new one. */
  newCanvas(): OffscreenCanvas {
    const canvas = create("canvas", "picture");
    canvas.role = "img";
    this.canvas.replaceWith(canvas);
    this.canvas = canvas;
    this.pointer.reset();
    return canvas.transferControlToOffscreen();
  }

  /** `bare` keeps sentences off a picture that may still come back. */
  show(state: ViewState, scaling: Scaling, bare: boolean): void {
    const { phase, problem, picture, node } = state;
    this.state = state;
    this.scaling = scaling;
    this.canvas.ariaLabel = `The desktop of ${node}`;
    this.frame.hidden = !picture;
    this.frame.classList.toggle("stale", phase !== "live");
    this.notice.hidden = phase === "live" || (bare && picture !== null && phase !== "failed");
    const progress = phase === "connecting" ? `Connecting to ${node}…` : `Waiting for a picture from ${node}…`;
    this.message.textContent = problem ? problem.message || problem.code : progress;
    this.hint.textContent = problem?.hint ?? "";
    this.hint.hidden = !problem?.hint;
    const hasEnded = problem?.code === "viewing_ended";
    this.retry.hidden = phase !== "reconnecting" && !hasEnded;
    this.retry.textContent = hasEnded ? "Go on watching" : "Try now";
    this.scroller.classList.toggle("scrolls", scaling === "actual");
    // Focus is what lets the arrow keys scroll.
    if (scaling === "actual") this.scroller.tabIndex = 0;
    else this.scroller.removeAttribute("tabindex");
    this.layOut();
  }

  private layOut(): void {
    const { picture, monitor, phase } = this.state;
    if (!picture) return;
    const ratio = devicePixelRatio;
    const stage = { width: Math.round(this.size.width * ratio), height: Math.round(this.size.height * ratio) };
    const box = place(contentSize(picture, monitor), stage, ratio, this.scaling);
    for (const side of ["left", "top", "width", "height"] as const) this.frame.style[side] = `${box[side] / ratio}px`;
    this.canvas.classList.toggle("crisp", isCrisp(picture, box));
    this.pointer.setPicture(phase === "live" ? monitor : null, box.width);
  }
}
