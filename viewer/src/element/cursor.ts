import type { Monitor, PointerPosition, PointerShape } from "../state.ts";

/** The picture is tiny on a phone, so the cursor stops shrinking at this many CSS pixels per cursor pixel. */
const MIN_SCALE = 0.5;
/** Browsers ignore a larger CSS cursor. */
const MAX_NATIVE_CURSOR_SIZE = 128;
const ARROW = { path: "M1.5 1.5v16l4-3.6 2.8 6.4 2.6-1.1-2.8-6.2h5.4z", width: 16, height: 22, hotX: 1, hotY: 1 };

/** The node's cursor, on its own canvas above the picture. */
export class CursorOverlay {
  readonly canvas = document.createElement("canvas");
  private hotX = 0;
  private hotY = 0;
  private position: PointerPosition | null = null;
  private monitor: Monitor | null = null;
  private shownWidth = 0;
  private hasShape = false;
  private host: HTMLElement | null = null;

  constructor() {
    this.canvas.id = "pointer";
    this.reset();
  }

  /** Resets to a default arrow with no position. */
  reset(): void {
    this.position = null;
    this.hasShape = false;
    const context = this.resize(ARROW);
    if (!context) return;
    const arrow = new Path2D(ARROW.path);
    context.strokeStyle = "#fff";
    context.lineJoin = "round";
    context.lineWidth = 2;
    context.stroke(arrow);
    context.fill(arrow);
  }

  setShape(shape: PointerShape): void {
    const context = this.resize(shape);
    this.hasShape = shape.pixels.length > 0;
    if (this.hasShape) context?.putImageData(new ImageData(new Uint8ClampedArray(shape.pixels), shape.width), 0, 0);
    this.updateNativeCursor();
  }

  /** Hides the overlay and gives the native cursor over `host` the remote shape, which avoids lag. Null undoes it. */
  useNativeCursorOn(host: HTMLElement | null): void {
    if (host === this.host) return;
    this.host?.style.removeProperty("cursor");
    this.host = host;
    this.updateNativeCursor();
    this.render();
  }

  private updateNativeCursor(): void {
    const { canvas, host } = this;
    if (!host) return;
    const fits = this.hasShape && Math.max(canvas.width, canvas.height) <= MAX_NATIVE_CURSOR_SIZE;
    host.style.cursor = fits ? `url(${canvas.toDataURL()}) ${this.hotX} ${this.hotY}, default` : "default";
  }

  move(position: PointerPosition): void {
    this.position = position;
    this.render();
  }

  /** The picture shows `monitor`, `shownWidth` device pixels wide. */
  setPicture(monitor: Monitor | null, shownWidth: number): void {
    this.monitor = monitor;
    this.shownWidth = shownWidth;
    this.render();
  }

  private resize(shape: Omit<PointerShape, "pixels">): CanvasRenderingContext2D | null {
    this.canvas.width = shape.width;
    this.canvas.height = shape.height;
    this.hotX = shape.hotX;
    this.hotY = shape.hotY;
    this.render();
    return this.canvas.getContext("2d");
  }

  private render(): void {
    const { canvas, monitor, position } = this;
    if (!monitor || !position?.visible || this.host) {
      canvas.hidden = true;
      return;
    }
    const x = position.x - monitor.x;
    const y = position.y - monitor.y;
    canvas.hidden = x < 0 || y < 0 || x >= monitor.width || y >= monitor.height;
    const scale = this.shownWidth / monitor.width;
    const size = scale >= 1 ? scale : Math.max(scale, MIN_SCALE * devicePixelRatio);
    const offset = (at: number, hot: number) => Math.round(at * scale - hot * size) / devicePixelRatio;
    const place = `translate(${offset(x, this.hotX)}px, ${offset(y, this.hotY)}px)`;
    canvas.style.transform = `${place} scale(${size / devicePixelRatio})`;
    canvas.classList.toggle("crisp", Number.isInteger(size));
  }
}
