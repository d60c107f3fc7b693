import type { Input } from "../control.ts";
import type { Display } from "./display.ts";
import type { Offset, TouchHandler } from "./gestures.ts";
import type { InputTarget, Point } from "./mouse.ts";
import { click, press, scrollBy } from "./touch.ts";

/**
 * The whole view acts as a trackpad: one finger moves the cursor, a tap clicks, a two-finger tap right-clicks, a long
 * press starts a drag, and two fingers scroll. A zoomed picture follows the cursor.
 */
export class Trackpad implements TouchHandler {
  readonly pansWithTwoFingers = false;
  private isPressed = false;

  constructor(
    private readonly target: InputTarget,
    private readonly display: Display,
  ) {}

  tap(): void {
    this.sendAtCursor(click("left"));
  }

  twoFingerTap(): void {
    this.sendAtCursor(click("right"));
  }

  longPress(): boolean {
    this.isPressed = this.sendAtCursor([press("left", true)]);
    return true;
  }

  dragStart(): void {
    // Only a long press holds the button down.
  }

  drag(_to: Point, by: Offset): void {
    const from = this.cursorPoint();
    const to = { clientX: from.clientX + by.x, clientY: from.clientY + by.y };
    this.display.cursor.predict(this.display.zoom.fractionAt(to));
    this.sendAtCursor([]);
    this.display.zoom.reveal(this.cursorPoint());
  }

  dragEnd(): void {
    if (this.isPressed) this.target.send([press("left", false)]);
    this.isPressed = false;
  }

  scroll(_at: Point, by: Offset): void {
    this.sendAtCursor([scrollBy(by)]);
  }

  private cursorPoint(): Point {
    return this.display.zoom.pointAt(this.display.cursor.fraction);
  }

  /** Returns false, and sends nothing, while the cursor is between monitors. */
  private sendAtCursor(inputs: Input[]): boolean {
    const move = this.target.moveTo(this.cursorPoint());
    if (move.length > 0) this.target.send([...move, ...inputs]);
    return move.length > 0;
  }
}
