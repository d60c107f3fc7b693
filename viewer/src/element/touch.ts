import type { Button, Input } from "../control.ts";
import type { Offset, TouchHandler } from "./gestures.ts";
import { clampScroll, type InputTarget, type Point } from "./mouse.ts";

/** In 120ths of a wheel notch per CSS pixel. */
const SCROLL_UNITS_PER_PIXEL = 3;

export const press = (button: Button, isDown: boolean): Input => ({ type: "button", button, isDown });
export const click = (button: Button): Input[] => [press(button, true), press(button, false)];

/** The content follows the fingers. */
export function scrollBy({ x, y }: Offset): Input {
  return {
    type: "scroll",
    right: clampScroll(-x * SCROLL_UNITS_PER_PIXEL),
    down: clampScroll(-y * SCROLL_UNITS_PER_PIXEL),
  };
}

/** The cursor goes where the finger is: a tap clicks, a long press right-clicks, one finger drags and two scroll. */
export class DirectTouch implements TouchHandler {
  readonly pansWithTwoFingers = true;
  private isDragging = false;

  constructor(private readonly target: InputTarget) {}

  tap(at: Point): void {
    this.sendAt(at, click("left"));
  }

  twoFingerTap(): void {
    // Two fingers do not point at one place.
  }

  longPress(at: Point): boolean {
    this.sendAt(at, click("right"));
    return false;
  }

  dragStart(at: Point): void {
    this.isDragging = this.sendAt(at, [press("left", true)]);
  }

  drag(to: Point): void {
    if (this.isDragging) this.target.send(this.target.moveTo(to));
  }

  dragEnd(): void {
    if (this.isDragging) this.target.send([press("left", false)]);
    this.isDragging = false;
  }

  scroll(at: Point, by: Offset): void {
    this.sendAt(at, [scrollBy(by)]);
  }

  /** Returns false, and sends nothing, if there is no monitor at the point. */
  private sendAt(at: Point, inputs: Input[]): boolean {
    const move = this.target.isOnPicture(at) ? this.target.moveTo(at) : [];
    if (move.length > 0) this.target.send([...move, ...inputs]);
    return move.length > 0;
  }
}
