import { MAX_MOVE_RECTS, type Rect } from "./format.ts";
import type { Pixels } from "./picture.ts";

/** The left edge and the width of each rect that crosses the current band. */
const spans = new Int32Array(2 * MAX_MOVE_RECTS);

/**
 * Applies a Move in place, going against its direction so that no source is overwritten before it is read. It works in
 * bands, runs of rows that cross the same rects, so that the list is not searched again for each row.
 */
export function move(picture: Pixels, dx: number, dy: number, rects: readonly Rect[], count: number): void {
  const { words, width: stride, height } = picture;
  const shift = dy * stride + dx;
  const upwards = dy > 0;

  // `start` and `end` count rows from the edge where the work begins.
  for (let start = 0, end = height; start < height; start = end, end = height) {
    let used = 0;
    for (let index = 0; index < count; index++) {
      const rect = rects[dx > 0 ? count - 1 - index : index];
      const near = upwards ? height - rect.y - rect.height : rect.y;
      const far = near + rect.height;
      if (near > start) {
        end = Math.min(end, near);
      } else if (far > start) {
        end = Math.min(end, far);
        spans[used++] = rect.x;
        spans[used++] = rect.width;
      }
    }

    if (used === 2 && spans[1] === stride) {
      // Full-width rows are contiguous.
      const to = (upwards ? height - end : start) * stride;
      words.copyWithin(to, to - shift, to - shift + (end - start) * stride);
      continue;
    }
    for (let step = start; used > 0 && step < end; step++) {
      const row = (upwards ? height - 1 - step : step) * stride;
      for (let span = 0; span < used; span += 2) {
        const to = row + spans[span];
        words.copyWithin(to, to - shift, to - shift + spans[span + 1]);
      }
    }
  }
}
