import type { Button, Input } from "../control.ts";
import { modifiersOf } from "./keys.ts";
import { clamp } from "./layout.ts";

/** In the order of their bits in `buttons`. */
const BUTTONS: readonly Button[] = ["left", "right", "middle", "back", "forward"];
const UNITS_PER_NOTCH = 120;
/** Scroll units per pixel, line and page, indexed by `deltaMode`. */
const UNITS_PER_DELTA = [1.2, 40, 3 * UNITS_PER_NOTCH];
const MAX_SCROLL_UNITS = 100 * UNITS_PER_NOTCH;
const MAX_MOTION = 16_384;

export interface Point {
  readonly clientX: number;
  readonly clientY: number;
}

/** Where mouse and touch input goes. */
export interface InputTarget {
  /** Empty where there is no monitor. A drag outside the picture continues along the edge. */
  moveTo(point: Point): Input[];
  isOnPicture(point: Point): boolean;
  send(inputs: Input[]): void;
}

export function clampScroll(amount: number): number {
  return Math.max(-MAX_SCROLL_UNITS, Math.min(MAX_SCROLL_UNITS, Math.round(amount)));
}

/** Forwards mouse and pen input. */
export class Mouse {
  private buttons = 0;
  /** The fractions of a pixel that a locked pointer has moved, and that are not sent yet. */
  private remainder = { right: 0, down: 0 };

  constructor(
    private readonly frame: HTMLElement,
    private readonly target: InputTarget,
    signal: AbortSignal,
  ) {
    const onPointer = (event: PointerEvent) => {
      if (event.pointerType !== "touch") this.handlePointer(event);
    };
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const) {
      frame.addEventListener(type, onPointer, { signal });
    }
    // By default these would move the focus, open the browser's menu, or navigate away.
    for (const type of ["mousedown", "mouseup", "auxclick", "contextmenu"]) {
      frame.addEventListener(type, (event) => event.preventDefault(), { signal });
    }
    frame.addEventListener("wheel", (event) => this.wheel(event), { signal, passive: false });
  }

  /** Call when the remote machine has released all buttons. */
  forgetButtons(): void {
    this.buttons = 0;
  }

  get isLocked(): boolean {
    return (this.frame.getRootNode() as ShadowRoot).pointerLockElement === this.frame;
  }

  /** Games expect movement without the system's acceleration, which not every system can leave out. */
  async lock(): Promise<void> {
    try {
      await this.frame.requestPointerLock({ unadjustedMovement: true });
    } catch (error) {
      if (!(error instanceof DOMException && error.name === "NotSupportedError")) throw error;
      await this.frame.requestPointerLock();
    }
  }

  private moveBy({ movementX, movementY }: PointerEvent): Input[] {
    const exact = { right: this.remainder.right + movementX, down: this.remainder.down + movementY };
    const [right, down] = [exact.right, exact.down].map((pixels) => clamp(Math.trunc(pixels), -MAX_MOTION, MAX_MOTION));
    this.remainder = { right: exact.right % 1, down: exact.down % 1 };
    return right || down ? [{ type: "move-by", right, down }] : [];
  }

  private handlePointer(event: PointerEvent): void {
    const { isLocked } = this;
    if (event.type === "pointerdown" && !isLocked) this.frame.setPointerCapture(event.pointerId);
    const move = isLocked ? this.moveBy(event) : this.target.moveTo(event);
    // A second button arrives as a move event. Ignore buttons that were pressed outside the monitors.
    const mayPress = (isLocked || move.length > 0) && (event.type === "pointerdown" || this.buttons !== 0);
    const buttons = mayPress ? event.buttons : event.buttons & this.buttons;
    const changes = BUTTONS.flatMap((button, bit): Input[] =>
      ((buttons ^ this.buttons) >> bit) & 1 ? [{ type: "button", button, isDown: ((buttons >> bit) & 1) === 1 }] : [],
    );
    this.buttons = buttons;
    this.target.send([{ type: "modifiers", held: modifiersOf(event) }, ...move, ...changes]);
  }

  private wheel(event: WheelEvent): void {
    event.preventDefault();
    // A notch is 100 pixels in some browsers, and 120 in others.
    const toUnits = (delta: number) =>
      clampScroll(
        event.deltaMode === 0 && delta % UNITS_PER_NOTCH === 0 ? delta : delta * UNITS_PER_DELTA[event.deltaMode],
      );
    const right = toUnits(event.deltaX);
    const down = toUnits(event.deltaY);
    const move = this.isLocked ? [] : this.target.moveTo(event);
    if (this.isLocked || move.length > 0)
      this.target.send([{ type: "modifiers", held: modifiersOf(event) }, ...move, { type: "scroll", right, down }]);
  }
}
