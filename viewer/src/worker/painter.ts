import type { Damage } from "../codec/damage.ts";
import type { Pixels } from "../codec/picture.ts";
import { isMultiMonitor, type ViewState } from "../state.ts";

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
      this.shown = { picture, image: new ImageData(new Uint8ClampedArray(words.buffer), width, height) };
      this.repaint();
      return;
    }
    damage.coalesce();
    for (let index = 0; index < damage.count; index++) {
      const box = damage.boxes[index];
      this.context?.putImageData(this.shown.image, 0, 0, box.x, box.y, box.width, box.height);
    }
  }

  /** The canvas itself, not the decoder's picture, so that a missed paint shows. */
  get canvas(): OffscreenCanvas | null {
    return this.shown && (this.context?.canvas ?? null);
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
    const context = picture && new OffscreenCanvas(picture.width, picture.height).getContext("2d", { alpha: false });
    if (!picture || !context) throw new Error("There is no picture yet.");
    for (const [index, pane] of panes.entries()) {
      const canvas = pane?.picture && this.all[index]?.canvas;
      if (!pane || !canvas) continue;
      const { x, y, width, height } = pane.monitor;
      if (isMultiMonitor(panes) && monitor) context.drawImage(canvas, x - monitor.x, y - monitor.y, width, height);
      else context.drawImage(canvas, 0, 0);
    }
    return context.getImageData(0, 0, picture.width, picture.height);
  }
}
