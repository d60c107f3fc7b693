import type { Button, Input } from "../control.ts";
import { modifiersOf } from "./keys.ts";

/** In the order of their bits in `buttons`. */
const BUTTONS: readonly Button[] = ["left", "right", "middle", "back", "forward"];
const NOTCH = 120;
/** What a pixel, a line and a page of the wheel count as. */
const TURNS = [1.2, 40, 3 * NOTCH];
const LONGEST_TURN = 100 * NOTCH;

export interface Point {
  readonly clientX: number;
  readonly clientY: number;
}

/** What the mouse and the fingers act through. */
export interface Surface {
  /** Empty where there is no monitor. A drag goes on along the edge. */
  moveTo(point: Point): Input[];
  send(inputs: Input[]): void;
}

export function turn(amount: number): number {
  return Math.max(-LONGEST_TURN, Math.min(LONGEST_TURN, Math.round(amount)));
}

/** Sends on a mouse or a pen. */
export class Mouse {
  private buttons = 0;

  constructor(
    frame: HTMLElement,
    private readonly surface: Surface,
    signal: AbortSignal,
  ) {
    for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const) {
      frame.addEventListener(type, (event) => event.pointerType === "touch" || this.follow(event, frame), { signal });
    }
    // They would take the focus, open the browser's menu, or leave the page.
    for (const type of ["mousedown", "mouseup", "auxclick", "contextmenu"]) {
      frame.addEventListener(type, (event) => event.preventDefault(), { signal });
    }
    frame.addEventListener("wheel", (event) => this.wheel(event), { signal, passive: false });
  }

  /** The other machine has let go of them. */
  forgetButtons(): void {
    this.buttons = 0;
  }

  private follow(event: PointerEvent, frame: HTMLElement): void {
    if (event.type === "pointerdown") frame.setPointerCapture(event.pointerId);
    const move = this.surface.moveTo(event);
    // A second button comes as a move. One that was pressed elsewhere, or beside the monitors, is not ours.
    const mayPress = move.length > 0 && (event.type === "pointerdown" || this.buttons !== 0);
    const buttons = mayPress ? event.buttons : event.buttons & this.buttons;
    const changes = BUTTONS.flatMap((button, bit): Input[] =>
      ((buttons ^ this.buttons) >> bit) & 1 ? [{ type: "button", button, isDown: ((buttons >> bit) & 1) === 1 }] : [],
    );
    this.buttons = buttons;
    this.surface.send([{ type: "modifiers", held: modifiersOf(event) }, ...move, ...changes]);
  }

  private wheel(event: WheelEvent): void {
    event.preventDefault();
    // A notch is 100 pixels in some browsers, and 120 in others.
    const [right, down] = [event.deltaX, event.deltaY].map((delta) =>
      turn(event.deltaMode === 0 && delta % NOTCH === 0 ? delta : delta * TURNS[event.deltaMode]),
    );
    const move = this.surface.moveTo(event);
    if (move.length > 0)
      this.surface.send([{ type: "modifiers", held: modifiersOf(event) }, ...move, { type: "scroll", right, down }]);
  }
}
