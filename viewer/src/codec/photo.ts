import type { Rect } from "./format.ts";
import { BLACK, type Pixels } from "./picture.ts";

/**
 * Rebuilds a Photo from its three planes of residuals.
 *
 * A value minus the one above it is the running sum of its row's residuals. And as prediction is linear, green can be
 * added back to the sums. So a pixel is the one above it plus three sums, and needs no other neighbour.
 */
export function writePhoto(picture: Pixels, rect: Rect, planes: Uint8Array): void {
  const { words, width: stride } = picture;
  const { width, height } = rect;
  const area = width * height;
  let from = 0;
  for (let row = 0, start = rect.y * stride + rect.x; row < height; row++, start += stride) {
    let green = 0;
    let red = 0;
    let blue = 0;
    for (let to = start, end = start + width; to < end; to++, from++) {
      green += planes[from];
      red += planes[from + area];
      blue += planes[from + 2 * area];
      const above = row === 0 ? 0 : words[to - stride];
      words[to] =
        BLACK |
        ((above + red + green) & 0xff) |
        ((((above >> 8) + green) & 0xff) << 8) |
        ((((above >> 16) + blue + green) & 0xff) << 16);
    }
  }
}
