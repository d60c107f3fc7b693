import type { Button, Input } from "../control.ts";
import { type Point, type Surface, turn } from "./mouse.ts";

/** In CSS pixels. A finger that stays within this has not moved. */
const SLACK = 10;
const LONG_PRESS_MS = 550;
const DOUBLE_TAP_MS = 400;
/** Of the wheel's 120ths, for each CSS pixel. */
const TURN_PER_PIXEL = 3;

const press = (button: Button, isDown: boolean): Input => ({ type: "button", button, isDown });
const isNear = (a: Point, b: Point, slack: number) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) <= slack;

/** A tap clicks, a long press clicks the right button, one finger drags, and two scroll. */
export class Touch {
  private readonly fingers = new Map<number, Point>();
  private gesture: "undecided" | "drag" | "scroll" | "done" = "done";
  private start: Point = { clientX: 0, clientY: 0 };
  private lastTap: { point: Point; at: number } | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    frame: HTMLElement,
    private readonly surface: Surface,
    signal: AbortSignal,
  ) {
    const on = (
      type: "pointerdown" | "pointermove" | "pointerup" | "pointercancel",
      act: (event: PointerEvent) => void,
    ) => frame.addEventListener(type, (event) => event.pointerType === "touch" && act(event), { signal });
    on("pointerdown", (event) => this.down(event));
    on("pointermove", (event) => this.move(event));
    on("pointerup", (event) => this.up(event));
    on("pointercancel", (event) => this.up(event));
    signal.addEventListener("abort", () => clearTimeout(this.timer));
  }

  private down(event: PointerEvent): void {
    this.fingers.set(event.pointerId, event);
    if (this.fingers.size > 1) {
      this.decide("scroll");
      this.surface.send(this.surface.moveTo(this.start));
    } else if (this.surface.moveTo(event).length > 0) {
      // A finger never hits the same pixel twice, which a double click needs.
      const { lastTap } = this;
      const isSecond =
        lastTap && event.timeStamp - lastTap.at < DOUBLE_TAP_MS && isNear(lastTap.point, event, 2 * SLACK);
      this.start = isSecond ? lastTap.point : event;
      this.gesture = "undecided";
      this.timer = setTimeout(() => this.click("right"), LONG_PRESS_MS);
    }
  }

  private move(event: PointerEvent): void {
    const before = this.fingers.get(event.pointerId);
    if (!before || (this.gesture === "undecided" && isNear(before, event, SLACK))) return;
    this.fingers.set(event.pointerId, event);
    if (this.gesture === "undecided") {
      this.decide("drag");
      this.surface.send([...this.surface.moveTo(this.start), press("left", true)]);
    }
    if (this.gesture === "drag") this.surface.send(this.surface.moveTo(event));
    if (this.gesture === "scroll") {
      const along = (from: number, to: number) => turn(((from - to) * TURN_PER_PIXEL) / this.fingers.size);
      this.surface.send([
        { type: "scroll", right: along(before.clientX, event.clientX), down: along(before.clientY, event.clientY) },
      ]);
    }
  }

  private up(event: PointerEvent): void {
    this.fingers.delete(event.pointerId);
    if (this.gesture === "undecided" && event.type === "pointerup") {
      this.click("left");
      this.lastTap = { point: this.start, at: event.timeStamp };
    }
    this.decide("done");
  }

  private click(button: Button): void {
    this.decide("done");
    this.surface.send([...this.surface.moveTo(this.start), press(button, true), press(button, false)]);
  }

  private decide(gesture: Touch["gesture"]): void {
    clearTimeout(this.timer);
    if (this.gesture === "drag") this.surface.send([press("left", false)]);
    this.gesture = gesture;
  }
}
