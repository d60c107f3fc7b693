import type { Rect } from "./format.ts";

/** Pixels are RGBA bytes, read as little-endian words. As a signed number, this is opaque black. */
export const BLACK = 0xff << 24;

/** From this width, `set` copies a row faster than a loop, despite allocating a view. */
const MIN_BULK_COPY_WIDTH = 128;

/** Rows of opaque RGBA pixels. */
export interface Pixels {
  readonly width: number;
  readonly height: number;
  readonly words: Int32Array<ArrayBuffer>;
}

/** The caller has checked every coordinate given to the functions below. */
export function fill(picture: Pixels, rect: Rect, colour: number): void {
  const { words, width: stride } = picture;
  let start = rect.y * stride + rect.x;
  for (let row = 0; row < rect.height; row++, start += stride) words.fill(colour, start, start + rect.width);
}

/** Reads each R, G, B as one word, so `source` must reach one byte past the last pixel. */
export function writeRgb(picture: Pixels, rect: Rect, source: DataView, offset: number): void {
  const { words, width: stride } = picture;
  const { width, height } = rect;
  let from = offset;
  for (let row = 0, start = rect.y * stride + rect.x; row < height; row++, start += stride) {
    for (let to = start, end = start + width; to < end; to++, from += 3) {
      words[to] = source.getInt32(from, true) | BLACK;
    }
  }
}

/** Copies from (`x`, `y`) in `source` to `rect` in `target`. */
export function copy(target: Pixels, rect: Rect, source: Pixels, x: number, y: number): void {
  const { width, height } = rect;
  const targetWords = target.words;
  const sourceWords = source.words;
  let to = rect.y * target.width + rect.x;
  let from = y * source.width + x;
  for (let row = 0; row < height; row++, to += target.width, from += source.width) {
    if (width >= MIN_BULK_COPY_WIDTH) targetWords.set(sourceWords.subarray(from, from + width), to);
    else for (let column = 0; column < width; column++) targetWords[to + column] = sourceWords[from + column];
  }
}
