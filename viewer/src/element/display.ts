import { INITIAL_STATE, isMultiMonitor, type Size, type ViewState } from "../state.ts";
import { CursorOverlay } from "./cursor.ts";
import { GestureRecognizer } from "./gestures.ts";
import { type Box, centre, contentSize, isCrisp, place, placeWithin, type Scaling } from "./layout.ts";
import { STYLES } from "./styles.ts";
import { Watermark } from "./watermark.ts";
import { Zoom } from "./zoom.ts";

/** A pinch enlarges the picture up to this many CSS pixels per pixel of the monitor. */
const MAX_ZOOMED_SCALE = 4;

function create<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, id: string): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), { id });
}

function setBox(element: HTMLElement, box: Box): void {
  for (const side of ["left", "top", "width", "height"] as const)
    element.style[side] = `${box[side] / devicePixelRatio}px`;
}

/** The element's shadow DOM: the picture, the cursor, and the message shown when there is no current picture. */
export class Display {
  readonly scroller = create("div", "scroller");
  readonly frame = create("div", "frame");
  readonly cursor = new CursorOverlay(this.frame);
  readonly zoom = new Zoom(this.scroller, this.frame, () => this.layOut());
  readonly gestures = new GestureRecognizer(this.scroller, this.zoom);
  /** Holds the keyboard focus for the desktop, because only a text field receives text from dead keys and IMEs. */
  readonly keyField = create("textarea", "keys");
  /** Called with the view's size in device pixels, whenever that or the pixel ratio may have changed. */
  onResize: (viewport: Size) => void = () => undefined;
  private readonly watermark = new Watermark();
  private readonly notice = create("div", "notice");
  private readonly message = create("p", "message");
  private readonly hint = create("p", "hint");
  private readonly retry = create("button", "retry");
  /** A canvas per pane. */
  private readonly canvases: HTMLCanvasElement[] = [];
  private state = INITIAL_STATE;
  private scaling: Scaling = "fit";
  /** In CSS pixels. */
  private size: Size = { width: 0, height: 0 };

  constructor(root: ShadowRoot, retry: () => void) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLES);
    root.adoptedStyleSheets = [sheet];
    this.retry.addEventListener("click", retry);
    this.frame.role = "img";
    this.scroller.role = "group";
    this.scroller.ariaLabel = "Picture";
    this.frame.append(this.cursor.canvas, this.watermark.element);
    this.scroller.append(this.frame);
    this.notice.append(this.message, this.hint, this.retry);
    root.append(this.keyField, this.scroller, create("div", "focus-ring"), this.notice);
  }

  /** Follows the host's size and the screen's pixel ratio, until `signal` aborts. */
  observe(host: Element, signal: AbortSignal): void {
    const observer = new ResizeObserver(([entry]) => {
      this.size = entry.contentRect;
      this.onResize(this.viewport);
      this.layOut();
    });
    observer.observe(host);
    signal.addEventListener("abort", () => observer.disconnect());
    const trackPixelRatio = () => {
      this.onResize(this.viewport);
      this.layOut();
      matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", trackPixelRatio, {
        once: true,
        signal,
      });
    };
    trackPixelRatio();
  }

  /** A canvas can be handed to a worker only once, so each worker gets new ones. */
  clear(): void {
    for (const canvas of this.canvases.splice(0)) canvas.remove();
    this.cursor.reset();
  }

  /** A zoomable view takes every touch, so the page around it cannot be scrolled from there. */
  setZoomable(isZoomable: boolean): void {
    this.zoom.isZoomable = isZoomable;
    this.scroller.classList.toggle("zoomable", isZoomable);
    if (!isZoomable) this.zoom.factor = 1;
  }

  private get viewport(): Size {
    const { width, height } = this.size;
    return { width: Math.round(width * devicePixelRatio), height: Math.round(height * devicePixelRatio) };
  }

  get canvasCount(): number {
    return this.canvases.length;
  }

  addCanvas(): OffscreenCanvas {
    const canvas = Object.assign(document.createElement("canvas"), { className: "picture", hidden: true });
    this.cursor.canvas.before(canvas);
    this.canvases.push(canvas);
    return canvas.transferControlToOffscreen();
  }

  /** `bare` suppresses messages over a picture that may still resume. */
  show(state: ViewState, scaling: Scaling, bare: boolean): void {
    const { phase, problem, picture, node } = state;
    if (scaling !== this.scaling || state.monitor?.name !== this.state.monitor?.name) this.zoom.factor = 1;
    this.state = state;
    this.scaling = scaling;
    this.frame.ariaLabel = `The desktop of ${node}`;
    this.keyField.ariaLabel = `Keyboard of ${node}. Press Escape twice to give control back.`;
    this.frame.hidden = !picture;
    this.watermark.show(picture ? state.watermark : null);
    this.frame.classList.toggle("stale", phase !== "live");
    this.notice.hidden = phase === "live" || phase === "asleep" || (bare && picture !== null && phase !== "failed");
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
    const { picture, monitor, panes, phase } = this.state;
    if (!picture) return;
    const ratio = devicePixelRatio;
    const { viewport } = this;
    const content = contentSize(picture, monitor);
    let box = place(content, viewport, ratio, this.scaling);
    this.zoom.maxFactor = Math.max(1, (MAX_ZOOMED_SCALE * ratio * content.width) / box.width);
    if (this.zoom.factor > 1) box = centre(box, Math.min(this.zoom.factor, this.zoom.maxFactor), viewport);
    setBox(this.frame, box);
    this.frame.classList.toggle("spread", isMultiMonitor(panes));
    for (const [index, canvas] of this.canvases.entries()) {
      const pane = panes[index];
      canvas.hidden = !pane?.picture;
      if (!pane?.picture) continue;
      const part =
        isMultiMonitor(panes) && monitor ? placeWithin(pane.monitor, monitor, box) : { ...box, left: 0, top: 0 };
      setBox(canvas, part);
      canvas.classList.toggle("crisp", isCrisp(pane.picture, part));
    }
    this.cursor.setPicture(phase === "live" ? monitor : null, box.width);
  }
}
