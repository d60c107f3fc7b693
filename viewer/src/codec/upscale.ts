import type { Rect } from "./format.ts";
import type { Pixels } from "./picture.ts";

// The two directions round differently, so that the picture gets neither darker nor lighter.
function meanRoundedUp(a: number, b: number): number {
  return ((a | b) - (((a ^ b) >>> 1) & 0x7f7f7f7f)) | 0;
}

function meanRoundedDown(a: number, b: number): number {
  return ((a & b) + (((a ^ b) >>> 1) & 0x7f7f7f7f)) | 0;
}

/**
 * Paints `rect` from a video frame of half the size of `area`, by linear interpolation. The frame's pixels are those at
 * even coordinates of the area.
 */
export function upscale(picture: Pixels, rect: Rect, frame: Pixels, area: Rect): void {
  const target = picture.words;
  const source = frame.words;
  const lastColumn = (area.width - 1) >> 1;
  const lastRow = (area.height - 1) >> 1;
  const left = rect.x - area.x;
  for (let row = 0, y = rect.y - area.y; row < rect.height; row++, y++) {
    const upper = (y >> 1) * frame.width;
    const lower = Math.min((y + 1) >> 1, lastRow) * frame.width;
    let to = (rect.y + row) * picture.width + rect.x;
    const end = to + rect.width;
    let column = left >> 1;
    let pixel = meanRoundedUp(source[upper + column], source[lower + column]);
    if ((left & 1) === 0) target[to++] = pixel;
    for (const pairs = column + Math.min((end - to) >> 1, lastColumn - column); column < pairs; to += 2) {
      column++;
      const next = meanRoundedUp(source[upper + column], source[lower + column]);
      target[to] = meanRoundedDown(pixel, next);
      target[to + 1] = next;
      pixel = next;
    }
    if (to < end) {
      column = Math.min(column + 1, lastColumn);
      target[to] = meanRoundedDown(pixel, meanRoundedUp(source[upper + column], source[lower + column]));
    }
  }
}
