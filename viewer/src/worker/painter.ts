import type { Damage } from "../codec/damage.ts";
import type { Rect } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import { isMultiMonitor, type ViewState } from "../state.ts";
import { isCanvasFaithful, readPixels } from "./images.ts";

const OPAQUE_BLACK = 0xff << 24;

export interface Painter {
  /** Paints the damaged parts of the picture. A new picture object is painted in full. */
  paint(picture: Pixels, damage: Damage): void;
}

/**
 * Paints with `putImageData`, directly from the decoder's memory. The canvas may be attached after the first picture.
 */
class CanvasPainter implements Painter {
  private context: OffscreenCanvasRenderingContext2D | null = null;
  private shown: { picture: Pixels; image: ImageData } | null = null;

  attach(canvas: OffscreenCanvas): void {
    this.context = canvas.getContext("2d", { alpha: false, desynchronized: true });
    if (!this.context) throw new Error("the canvas has no 2D context");
    // A GPU reset wipes the canvas, and a still screen would never repaint it.
    canvas.addEventListener("contextrestored", () => this.repaint());
    this.repaint();
  }

  paint(picture: Pixels, damage: Damage): void {
    if (this.shown?.picture !== picture) {
      const { width, height, words } = picture;
      const bytes = new Uint8ClampedArray(words.buffer, words.byteOffset, words.byteLength);
      this.shown = { picture, image: new ImageData(bytes, width, height) };
      this.repaint();
      return;
    }
    damage.coalesce();
    for (let index = 0; index < damage.count; index++) {
      const box = damage.boxes[index];
      this.context?.putImageData(this.shown.image, 0, 0, box.x, box.y, box.width, box.height);
    }
  }

  /** What the canvas holds, so that a missed paint shows. If the browser alters that, what was last painted. */
  read(): Pixels | null {
    if (!this.context || !this.shown) return null;
    const { picture } = this.shown;
    if (!isCanvasFaithful()) return picture;
    // Reading the visible canvas itself could make the browser stop accelerating it.
    return readPixels(this.context.canvas, picture.width, picture.height);
  }

  private repaint(): void {
    if (!this.context || !this.shown) return;
    const { canvas } = this.context;
    const { image } = this.shown;
    if (canvas.width !== image.width) canvas.width = image.width;
    if (canvas.height !== image.height) canvas.height = image.height;
    this.context.putImageData(image, 0, 0);
  }
}

/** A painter per pane. */
export class PainterSet {
  private readonly all: CanvasPainter[] = [];

  of(pane: number): CanvasPainter {
    this.all[pane] ??= new CanvasPainter();
    return this.all[pane];
  }

  /** The canvases' contents, arranged like their monitors. */
  snapshot({ panes, picture, monitor }: ViewState): ImageData {
    if (!picture) throw new Error("There is no picture yet.");
    const words = new Int32Array(picture.width * picture.height).fill(OPAQUE_BLACK);
    const whole = { width: picture.width, height: picture.height, words };
    for (const [index, pane] of panes.entries()) {
      const pixels = pane?.picture && this.all[index]?.read();
      if (!pane || !pixels) continue;
      const { x, y, width, height } = pane.monitor;
      if (isMultiMonitor(panes) && monitor)
        stretch(pixels, whole, { x: x - monitor.x, y: y - monitor.y, width, height });
      else stretch(pixels, whole, { x: 0, y: 0, width: pixels.width, height: pixels.height });
    }
    return new ImageData(new Uint8ClampedArray(words.buffer), whole.width, whole.height);
  }
}

/** Copies `source` over `area` of `target`, repeating pixels if it is smaller. */
function stretch(source: Pixels, target: Pixels, area: Rect): void {
  const width = Math.min(area.width, target.width - area.x);
  const height = Math.min(area.height, target.height - area.y);
  for (let y = 0; y < height; y++) {
    const from = Math.floor((y * source.height) / area.height) * source.width;
    const to = (area.y + y) * target.width + area.x;
    for (let x = 0; x < width; x++) {
      target.words[to + x] = source.words[from + Math.floor((x * source.width) / area.width)] | OPAQUE_BLACK;
    }
  }
}
