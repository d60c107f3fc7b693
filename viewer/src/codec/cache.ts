import { type Rect, TILE } from "./format.ts";
import { BLACK, fill, type Pixels } from "./picture.ts";

const SLOT_AREA = TILE * TILE;

/**
 * The tile cache, and the picture that it serves. They share one array, because `copyWithin` is three times as fast as
 * any copy of short rows between two. A slot that was never saved to is black, and its pages take no memory.
 */
export class Cache {
  readonly picture: Pixels;
  private readonly words: Int32Array<ArrayBuffer>;
  private readonly isSaved: Uint8Array;

  constructor(width: number, height: number, slots: number) {
    this.words = new Int32Array(width * height + slots * SLOT_AREA);
    this.picture = { width, height, words: this.words.subarray(0, width * height).fill(BLACK) };
    this.isSaved = new Uint8Array(slots);
  }

  clear(): void {
    this.isSaved.fill(0);
  }

  save(slot: number, tile: Rect): void {
    const start = this.startOf(slot);
    if (!this.isSaved[slot]) this.words.fill(BLACK, start, start + SLOT_AREA);
    this.isSaved[slot] = 1;
    const stride = this.picture.width;
    this.copyRows(start, TILE, tile.y * stride + tile.x, stride, tile);
  }

  /** Copies from (`x`, `y`) in the slot to `rect` in the picture. */
  restore(slot: number, x: number, y: number, rect: Rect): void {
    const stride = this.picture.width;
    if (this.isSaved[slot])
      this.copyRows(rect.y * stride + rect.x, stride, this.startOf(slot) + y * TILE + x, TILE, rect);
    else fill(this.picture, rect, BLACK);
  }

  private startOf(slot: number): number {
    return this.picture.words.length + slot * SLOT_AREA;
  }

  private copyRows(to: number, toStride: number, from: number, fromStride: number, { width, height }: Rect): void {
    for (let row = 0; row < height; row++) {
      const source = from + row * fromStride;
      this.words.copyWithin(to + row * toStride, source, source + width);
    }
  }
}
