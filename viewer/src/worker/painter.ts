import type { Damage } from "../codec/damage.ts";
import type { Pixels } from "../codec/picture.ts";

export interface Painter {
  /** Shows the damaged parts of the picture. A picture that it has not seen before is damaged all over. */
  paint(picture: Pixels, damage: Damage): void;
}

/** Paints with `putImageData`, straight from the decoder's memory. */
export class CanvasPainter implements Painter {
  private readonly context: OffscreenCanvasRenderingContext2D;
  private shown: { picture: Pixels; image: ImageData } | null = null;

  constructor(private readonly canvas: OffscreenCanvas) {
    const context = canvas.getContext("2d", { alpha: false, desynchronized: true });
    if (!context) throw new Error("the canvas has no 2D context");
    this.context = context;
    // A GPU reset wipes the canvas, and a still screen would never repaint it.
    canvas.addEventListener("contextrestored", () => this.shown && context.putImageData(this.shown.image, 0, 0));
  }

  paint(picture: Pixels, damage: Damage): void {
    const image = this.shown?.picture === picture ? this.shown.image : this.adopt(picture);
    damage.settle();
    for (let index = 0; index < damage.count; index++) {
      const box = damage.boxes[index];
      this.context.putImageData(image, 0, 0, box.x, box.y, box.width, box.height);
    }
  }

  /** Reads the canvas itself, not the decoder's picture, so that a missed paint shows. */
  snapshot(): ImageData {
    if (!this.shown) throw new Error("There is no picture yet.");
    return this.context.getImageData(0, 0, this.canvas.width, this.canvas.height);
  }

  private adopt(picture: Pixels): ImageData {
    const { width, height, words } = picture;
    if (this.canvas.width !== width) this.canvas.width = width;
    if (this.canvas.height !== height) this.canvas.height = height;
    this.shown = { picture, image: new ImageData(new Uint8ClampedArray(words.buffer), width, height) };
    return this.shown.image;
  }
}
