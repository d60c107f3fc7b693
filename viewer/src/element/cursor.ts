import type { Monitor, PointerPosition, PointerShape } from "../state.ts";
import { clamp, type Fraction, isInside } from "./layout.ts";
import { nativeCursor } from "./native-cursor.ts";

/** The picture is tiny on a phone, so the cursor stops shrinking at this share of its size on the desktop. */
const MIN_SCALE = 0.5;
/** After a predicted move, the positions that the node reports for this long are taken to be older than it. */
const PREDICTION_MS = 1000;
const ARROW = { path: "M1.5 1.5v16l4-3.6 2.8 6.4 2.6-1.1-2.8-6.2h5.4z", width: 16, height: 22, hotX: 1, hotY: 1 };

/** The node's cursor, scaled like the picture. It is drawn on its own canvas, or shown as the browser's cursor. */
export class CursorOverlay {
  readonly canvas = document.createElement("canvas");
  hotX = 0;
  hotY = 0;
  private position: PointerPosition | null = null;
  private monitor: Monitor | null = null;
  private shownWidth = 0;
  private hasShape = false;
  private predictedAt = Number.NEGATIVE_INFINITY;
  /** Where this viewer's mouse is, while it controls the desktop and is over the picture. */
  private mouse: Fraction | null = null;
  /** The CSS `cursor`, or null if the overlay has to stand in for it. Undefined until it is needed. */
  private native: string | null | undefined;

  constructor(private readonly frame: HTMLElement) {
    this.canvas.id = "pointer";
    this.reset();
  }

  /** Resets to a default arrow with no position. */
  reset(): void {
    this.position = null;
    this.hasShape = false;
    this.native = undefined;
    const context = this.resize(ARROW);
    if (!context) return;
    const arrow = new Path2D(ARROW.path);
    context.strokeStyle = "#fff";
    context.lineJoin = "round";
    context.lineWidth = 2;
    context.stroke(arrow);
    context.fill(arrow);
    this.render();
  }

  setShape(shape: PointerShape): void {
    const context = this.resize(shape);
    this.hasShape = shape.pixels.length > 0;
    if (this.hasShape) context?.putImageData(new ImageData(new Uint8ClampedArray(shape.pixels), shape.width), 0, 0);
    this.native = undefined;
    this.render();
  }

  /** Shows the cursor at this viewer's mouse, without waiting for the node. Null returns it to the node's position. */
  followMouse(at: Fraction | null): void {
    this.mouse = at;
    this.render();
  }

  /** The middle of the picture, if the cursor is not in it. */
  get fraction(): Fraction {
    const { monitor, position } = this;
    const at = monitor && position && fractionOf(position, monitor);
    return at && isInside(at) ? at : { x: 0.5, y: 0.5 };
  }

  /** Moves the cursor ahead of the node's report, and keeps it inside the picture. */
  predict(to: Fraction): void {
    const { monitor } = this;
    if (!monitor) return;
    const x = monitor.x + clamp(to.x * monitor.width, 0, monitor.width - 1);
    const y = monitor.y + clamp(to.y * monitor.height, 0, monitor.height - 1);
    this.position = { x, y, visible: true };
    this.predictedAt = performance.now();
    this.render();
  }

  move(position: PointerPosition): void {
    if (performance.now() - this.predictedAt < PREDICTION_MS) return;
    this.position = position;
    this.render();
  }

  /** The picture shows `monitor`, `shownWidth` device pixels wide. */
  setPicture(monitor: Monitor | null, shownWidth: number): void {
    this.monitor = monitor;
    this.shownWidth = shownWidth;
    this.native = undefined;
    this.render();
  }

  private resize(shape: Omit<PointerShape, "pixels">): CanvasRenderingContext2D | null {
    this.canvas.width = shape.width;
    this.canvas.height = shape.height;
    this.hotX = shape.hotX;
    this.hotY = shape.hotY;
    return this.canvas.getContext("2d");
  }

  private render(): void {
    const { canvas, frame, monitor, position, mouse } = this;
    canvas.hidden = true;
    if (!monitor) {
      frame.style.cursor = "";
      return;
    }
    const ratio = devicePixelRatio;
    // Device pixels per pixel of the monitor, and per pixel of the cursor.
    const scale = this.shownWidth / monitor.width;
    const size = Math.max(scale, (MIN_SCALE * ratio * 100) / Math.max(100, monitor.scale));
    if (mouse && this.native === undefined) this.native = this.hasShape ? nativeCursor(this, size / ratio) : "default";
    frame.style.cursor = mouse ? (this.native ?? "none") : "";
    if (mouse && this.native) return;
    const at = mouse ?? (position?.visible ? fractionOf(position, monitor) : null);
    if (!at || !isInside(at)) return;
    const offset = (pixels: number, hot: number) => Math.round(pixels * scale - hot * size) / ratio;
    const left = offset(at.x * monitor.width, this.hotX);
    const top = offset(at.y * monitor.height, this.hotY);
    canvas.style.transform = `translate(${left}px, ${top}px) scale(${size / ratio})`;
    canvas.classList.toggle("crisp", Number.isInteger(size));
    canvas.hidden = false;
  }
}

function fractionOf({ x, y }: PointerPosition, monitor: Monitor): Fraction {
  return { x: (x - monitor.x) / monitor.width, y: (y - monitor.y) / monitor.height };
}
