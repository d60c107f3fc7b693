import type { ZoomTarget } from "./gestures.ts";
import { clamp, type Fraction } from "./layout.ts";
import type { Point } from "./mouse.ts";

/** `reveal` keeps this share of the view's size between the point and each edge. */
const REVEAL_MARGIN = 0.2;

/** Enlarges the picture's `frame`, and pans it by scrolling `scroller`. */
export class Zoom implements ZoomTarget {
  isZoomable = false;
  /** Relative to the size that the scaling gives the picture. */
  factor = 1;
  maxFactor = 1;

  constructor(
    private readonly scroller: HTMLElement,
    private readonly frame: HTMLElement,
    private readonly layOut: () => void,
  ) {}

  get canPan(): boolean {
    const { scrollWidth, clientWidth, scrollHeight, clientHeight } = this.scroller;
    // These sizes are rounded, each on its own.
    return scrollWidth > clientWidth + 1 || scrollHeight > clientHeight + 1;
  }

  reset(): void {
    this.factor = 1;
    this.layOut();
  }

  grab(from: Point): (to: Point, scale: number) => void {
    const anchor = this.fractionAt(from);
    const initialFactor = this.factor;
    return (to, scale) => {
      this.factor = clamp(initialFactor * scale, 1, this.maxFactor);
      this.layOut();
      const now = this.pointAt(anchor);
      this.scroller.scrollBy(now.clientX - to.clientX, now.clientY - to.clientY);
    };
  }

  /** Pans as little as brings the point well inside the view. */
  reveal({ clientX, clientY }: Point): void {
    const { left, top, width, height } = this.scroller.getBoundingClientRect();
    const excess = (at: number, length: number) => at - clamp(at, length * REVEAL_MARGIN, length * (1 - REVEAL_MARGIN));
    this.scroller.scrollBy(excess(clientX - left, width), excess(clientY - top, height));
  }

  fractionAt({ clientX, clientY }: Point): Fraction {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return { x: (clientX - left) / width, y: (clientY - top) / height };
  }

  pointAt({ x, y }: Fraction): Point {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return { clientX: left + x * width, clientY: top + y * height };
  }
}
