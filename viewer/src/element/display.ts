import { INITIAL_STATE, isMultiMonitor, type Size, type ViewState } from "../state.ts";
import { CursorOverlay } from "./cursor.ts";
import { type Box, contentSize, isCrisp, place, placeWithin, type Scaling } from "./layout.ts";
import { STYLES } from "./styles.ts";

function create<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, id: string): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), { id });
}

function setBox(element: HTMLElement, box: Box): void {
  for (const side of ["left", "top", "width", "height"] as const)
    element.style[side] = `${box[side] / devicePixelRatio}px`;
}

/** The element's shadow DOM: the picture, the cursor, and the message shown when there is no current picture. */
export class Display {
  readonly cursor = new CursorOverlay();
  private readonly scroller = create("div", "scroller");
  readonly frame = create("div", "frame");
  /** Holds the keyboard focus for the desktop, because only a text field receives text from dead keys and IMEs. */
  readonly keyField = create("textarea", "keys");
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
    this.frame.append(this.cursor.canvas);
    this.scroller.append(this.frame);
    this.notice.append(this.message, this.hint, this.retry);
    root.append(this.keyField, this.scroller, this.notice);
  }

  /** Follows the host's size and the screen's pixel ratio, until `signal` aborts. */
  observe(host: Element, signal: AbortSignal): void {
    const observer = new ResizeObserver(([entry]) => {
      this.size = entry.contentRect;
      this.layOut();
    });
    observer.observe(host);
    signal.addEventListener("abort", () => observer.disconnect());
    const trackPixelRatio = () => {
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
    this.state = state;
    this.scaling = scaling;
    this.frame.ariaLabel = `The desktop of ${node}`;
    this.keyField.ariaLabel = `Keyboard of ${node}. Press Escape twice to give control back.`;
    this.frame.hidden = !picture;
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
    const viewport = { width: Math.round(this.size.width * ratio), height: Math.round(this.size.height * ratio) };
    const box = place(contentSize(picture, monitor), viewport, ratio, this.scaling);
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
