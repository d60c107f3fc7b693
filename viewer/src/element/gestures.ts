import type { Point } from "./mouse.ts";

/** In CSS pixels. A finger that stays within this distance has not moved. */
const TOUCH_SLOP = 10;
const LONG_PRESS_MS = 550;
/** From the end of one tap to the end of the next. */
const DOUBLE_TAP_MS = 500;
/** Each finger has its own events. After this many from one finger, the other finger counts as resting. */
const MAX_UNDECIDED_MOVES = 4;

/** In CSS pixels. */
export interface Offset {
  readonly x: number;
  readonly y: number;
}

/** Gives gestures their meaning while this viewer has control. */
export interface TouchHandler {
  /** While the picture is larger than the view, two fingers pan it instead of scrolling. */
  readonly pansWithTwoFingers: boolean;
  tap(at: Point): void;
  twoFingerTap(): void;
  /** Returns whether the press has started a drag. */
  longPress(at: Point): boolean;
  dragStart(at: Point): void;
  drag(to: Point, by: Offset): void;
  dragEnd(): void;
  scroll(at: Point, by: Offset): void;
}

/** What gestures zoom and pan. */
export interface ZoomTarget {
  readonly isZoomable: boolean;
  readonly canPan: boolean;
  /** The returned function moves the part of the picture at `from` to a point, and scales it relative to now. */
  grab(from: Point): (to: Point, scale: number) => void;
}

interface Finger {
  readonly start: Point;
  readonly now: Point;
}

const offset = (from: Point, to: Point): Offset => ({ x: to.clientX - from.clientX, y: to.clientY - from.clientY });
const distance = (a: Point, b: Point) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
const hasMoved = ({ start, now }: Finger) => distance(start, now) > TOUCH_SLOP;
const midpoint = (a: Point, b: Point): Point => ({
  clientX: (a.clientX + b.clientX) / 2,
  clientY: (a.clientY + b.clientY) / 2,
});

/** Recognizes taps, long presses, drags, pinches and two-finger scrolls. Without a handler, it only zooms and pans. */
export class GestureRecognizer {
  private handler: TouchHandler | null = null;
  private readonly fingers = new Map<number, Finger>();
  private gesture: "one-finger" | "two-fingers" | "drag" | "pan" | "pinch" | "scroll" | "done" = "done";
  private movePicture: (to: Point, scale: number) => void = () => undefined;
  private undecidedMoves = 0;
  private lastTap: { point: Point; at: number } | null = null;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    surface: HTMLElement,
    private readonly zoom: ZoomTarget,
  ) {
    const onPointer = (event: PointerEvent) => {
      if (event.pointerType !== "touch") return;
      if (event.type === "pointerdown") this.down(event);
      else if (event.type === "pointermove") this.move(event);
      else this.up(event);
    };
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const)
      surface.addEventListener(type, onPointer);
  }

  /** Ends any gesture that is under way. When control ends, the node releases a held button itself. */
  setHandler(handler: TouchHandler | null): void {
    if (!handler) this.handler = null;
    this.setGesture("done");
    this.handler = handler;
  }

  private down(event: PointerEvent): void {
    // The first finger of a gesture. A finger whose element was removed never reports its end.
    if (event.isPrimary) this.fingers.clear();
    for (const [id, { now }] of this.fingers) this.fingers.set(id, { start: now, now });
    this.fingers.set(event.pointerId, { start: event, now: event });
    this.undecidedMoves = 0;
    if (this.fingers.size > 1) {
      this.setGesture(this.fingers.size === 2 ? "two-fingers" : "done");
      return;
    }
    this.setGesture("one-finger");
    this.timer = setTimeout(() => {
      if (this.handler) this.setGesture(this.handler.longPress(event) ? "drag" : "done");
    }, LONG_PRESS_MS);
  }

  private move(event: PointerEvent): void {
    const before = this.fingers.get(event.pointerId);
    if (!before) return;
    const finger = { start: before.start, now: event };
    this.fingers.set(event.pointerId, finger);
    const by = offset(before.now, event);
    if (this.fingers.size === 2) this.moveTwo(by);
    else if (this.gesture === "drag") this.handler?.drag(event, by);
    else if (this.gesture === "pan") this.movePicture(event, 1);
    else if (this.gesture === "one-finger" && hasMoved(finger)) this.startOne(finger);
  }

  private startOne({ start, now }: Finger): void {
    if (this.handler) {
      this.setGesture("drag");
      this.handler.dragStart(start);
      this.handler.drag(now, offset(start, now));
    } else if (this.zoom.isZoomable) {
      this.setGesture("pan");
      this.movePicture = this.zoom.grab(start);
      this.movePicture(now, 1);
    }
  }

  /** `by` is the movement of one of the fingers. */
  private moveTwo(by: Offset): void {
    const [a, b] = this.fingers.values();
    const start = midpoint(a.start, b.start);
    const now = midpoint(a.now, b.now);
    if (this.gesture === "scroll") this.handler?.scroll(start, { x: by.x / 2, y: by.y / 2 });
    if (this.gesture === "two-fingers" && this.isDecided(a, b)) {
      const isPinch = Math.abs(distance(a.now, b.now) - distance(a.start, b.start)) > distance(start, now);
      const isPan = !this.handler || (this.handler.pansWithTwoFingers && this.zoom.canPan);
      if (this.zoom.isZoomable && (isPinch || isPan)) {
        this.setGesture("pinch");
        this.movePicture = this.zoom.grab(start);
      } else {
        this.setGesture("scroll");
        this.handler?.scroll(start, offset(start, now));
      }
    }
    if (this.gesture === "pinch")
      this.movePicture(now, distance(a.now, b.now) / Math.max(1, distance(a.start, b.start)));
  }

  private isDecided(a: Finger, b: Finger): boolean {
    if (hasMoved(a) || hasMoved(b)) this.undecidedMoves++;
    return (hasMoved(a) && hasMoved(b)) || this.undecidedMoves > MAX_UNDECIDED_MOVES;
  }

  private up(event: PointerEvent): void {
    const finger = this.fingers.get(event.pointerId);
    this.fingers.delete(event.pointerId);
    if (finger && event.type === "pointerup") {
      if (this.gesture === "one-finger") this.tap(finger.start, event.timeStamp);
      if (this.gesture === "two-fingers" && this.undecidedMoves === 0) this.handler?.twoFingerTap();
    }
    this.setGesture("done");
  }

  private tap(at: Point, time: number): void {
    // A double click needs the same position twice, which a finger never hits.
    const { lastTap } = this;
    const isSecond = lastTap && time - lastTap.at < DOUBLE_TAP_MS && distance(lastTap.point, at) <= 2 * TOUCH_SLOP;
    this.lastTap = { point: isSecond ? lastTap.point : at, at: time };
    this.handler?.tap(this.lastTap.point);
  }

  private setGesture(gesture: GestureRecognizer["gesture"]): void {
    clearTimeout(this.timer);
    if (this.gesture === "drag") this.handler?.dragEnd();
    this.gesture = gesture;
  }
}
