import type { Button, Input } from "../control.ts";
import { clampScroll, type InputTarget, type Point } from "./mouse.ts";

/** In CSS pixels. A finger that stays within this distance has not moved. */
const TOUCH_SLOP = 10;
const LONG_PRESS_MS = 550;
const DOUBLE_TAP_MS = 400;
/** In 120ths of a wheel notch per CSS pixel. */
const SCROLL_UNITS_PER_PIXEL = 3;

const press = (button: Button, isDown: boolean): Input => ({ type: "button", button, isDown });
const isNear = (a: Point, b: Point, slop: number) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) <= slop;

/** A tap clicks, a long press clicks the right button, one finger drags, and two scroll. */
export class Touch {
  private readonly fingers = new Map<number, Point>();
  private gesture: "undecided" | "drag" | "scroll" | "done" = "done";
  private start: Point = { clientX: 0, clientY: 0 };
  private lastTap: { point: Point; at: number } | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    frame: HTMLElement,
    private readonly target: InputTarget,
    signal: AbortSignal,
  ) {
    const on = (
      type: "pointerdown" | "pointermove" | "pointerup" | "pointercancel",
      handle: (event: PointerEvent) => void,
    ) => {
      const listener = (event: PointerEvent) => {
        if (event.pointerType === "touch") handle(event);
      };
      frame.addEventListener(type, listener, { signal });
    };
    on("pointerdown", (event) => this.down(event));
    on("pointermove", (event) => this.move(event));
    on("pointerup", (event) => this.up(event));
    on("pointercancel", (event) => this.up(event));
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  private down(event: PointerEvent): void {
    this.fingers.set(event.pointerId, event);
    if (this.fingers.size > 1) {
      this.setGesture("scroll");
      this.target.send(this.target.moveTo(this.start));
    } else if (this.target.moveTo(event).length > 0) {
      // A double click needs the same position twice, which a finger never hits.
      const { lastTap } = this;
      const isSecond =
        lastTap && event.timeStamp - lastTap.at < DOUBLE_TAP_MS && isNear(lastTap.point, event, 2 * TOUCH_SLOP);
      this.start = isSecond ? lastTap.point : event;
      this.gesture = "undecided";
      this.timer = setTimeout(() => this.click("right"), LONG_PRESS_MS);
    }
  }

  private move(event: PointerEvent): void {
    const before = this.fingers.get(event.pointerId);
    if (!before || (this.gesture === "undecided" && isNear(before, event, TOUCH_SLOP))) return;
    this.fingers.set(event.pointerId, event);
    if (this.gesture === "undecided") {
      this.setGesture("drag");
      this.target.send([...this.target.moveTo(this.start), press("left", true)]);
    }
    if (this.gesture === "drag") this.target.send(this.target.moveTo(event));
    if (this.gesture === "scroll") {
      const scrollUnits = (from: number, to: number) =>
        clampScroll(((from - to) * SCROLL_UNITS_PER_PIXEL) / this.fingers.size);
      this.target.send([
        {
          type: "scroll",
          right: scrollUnits(before.clientX, event.clientX),
          down: scrollUnits(before.clientY, event.clientY),
        },
      ]);
    }
  }

  private up(event: PointerEvent): void {
    this.fingers.delete(event.pointerId);
    if (this.gesture === "undecided" && event.type === "pointerup") {
      this.click("left");
      this.lastTap = { point: this.start, at: event.timeStamp };
    }
    this.setGesture("done");
  }

  private click(button: Button): void {
    this.setGesture("done");
    this.target.send([...this.target.moveTo(this.start), press(button, true), press(button, false)]);
  }

  private setGesture(gesture: Touch["gesture"]): void {
    clearTimeout(this.timer);
    if (this.gesture === "drag") this.target.send([press("left", false)]);
    this.gesture = gesture;
  }
}
