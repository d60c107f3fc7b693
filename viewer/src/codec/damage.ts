import { emptyRect, type Rect } from "./format.ts";

export const MAX_BOXES = 8;
/** Painting this many unchanged pixels costs about as much as one more canvas call. */
const MERGE_THRESHOLD_PIXELS = 4096;

/** What changed since the last paint, as a few boxes that cover it. */
export class Damage {
  /** Only the first `count` are in use. */
  readonly boxes: readonly Rect[] = Array.from({ length: MAX_BOXES }, emptyRect);
  count = 0;

  add(rect: Rect): void {
    let best = -1;
    let minWaste = this.count === MAX_BOXES ? Number.POSITIVE_INFINITY : MERGE_THRESHOLD_PIXELS;
    for (let index = 0; index < this.count; index++) {
      const wasted = waste(this.boxes[index], rect);
      if (wasted < minWaste) {
        best = index;
        minWaste = wasted;
      }
    }
    if (best < 0) assign(this.boxes[this.count++], rect);
    else extend(this.boxes[best], rect);
  }

  /** Merges boxes that have grown to overlap, so that little is painted twice. */
  coalesce(): void {
    for (let first = 0; first < this.count; first++) {
      for (let second = first + 1; second < this.count; second++) {
        if (waste(this.boxes[first], this.boxes[second]) >= MERGE_THRESHOLD_PIXELS) continue;
        extend(this.boxes[first], this.boxes[second]);
        assign(this.boxes[second], this.boxes[--this.count]);
        first = -1;
        break;
      }
    }
  }

  clear(): void {
    this.count = 0;
  }
}

/** The area of the bounding box of both rects, minus their own areas. */
function waste(a: Rect, b: Rect): number {
  const width = Math.max(a.x + a.width, b.x + b.width) - Math.min(a.x, b.x);
  const height = Math.max(a.y + a.height, b.y + b.height) - Math.min(a.y, b.y);
  return width * height - a.width * a.height - b.width * b.height;
}

function extend(box: Rect, rect: Rect): void {
  const right = Math.max(box.x + box.width, rect.x + rect.width);
  const bottom = Math.max(box.y + box.height, rect.y + rect.height);
  box.x = Math.min(box.x, rect.x);
  box.y = Math.min(box.y, rect.y);
  box.width = right - box.x;
  box.height = bottom - box.y;
}

function assign(box: Rect, rect: Rect): void {
  box.x = rect.x;
  box.y = rect.y;
  box.width = rect.width;
  box.height = rect.height;
}
