import type { Clipboard } from "../clipboard/clipboard.ts";
import type { Input } from "../control.ts";
import { INITIAL_STATE, type ViewState } from "../state.ts";
import type { Display } from "./display.ts";
import { EscapeGuard } from "./escape.ts";
import { Keyboard } from "./keyboard.ts";
import { tap } from "./keys.ts";
import { isInside, moveTo } from "./layout.ts";
import { type InputTarget, Mouse } from "./mouse.ts";
import { DirectTouch } from "./touch.ts";
import { Trackpad } from "./trackpad.ts";

/** The node releases all keys and buttons after three of these intervals without input. */
const HOLD_INTERVAL_MS = 1000;
/** Applies while a key is down. The node suppresses key repeat after three of these intervals without input. */
const KEY_HOLD_INTERVAL_MS = 50;

/** Captures the user's input while this viewer controls the desktop, and tracks what is pressed. */
export class InputController {
  private state = INITIAL_STATE;
  private capture: { readonly listeners: AbortController; readonly mouse: Mouse } | null = null;
  private isTrackpad = false;
  private readonly guard: EscapeGuard;
  private readonly target: InputTarget = {
    moveTo: (point) => {
      const { x, y } = this.display.zoom.fractionAt(point);
      return moveTo(x, y, this.state);
    },
    isOnPicture: (point) => isInside(this.display.zoom.fractionAt(point)),
    send: (inputs) => {
      if (inputs.some(({ type }) => type === "button" || type === "scroll")) this.guard.flush();
      this.send(inputs);
    },
  };
  /** Maps each pressed key or button to the interval at which the node needs a `hold`. */
  private readonly pressed = new Map<string, number>();
  private holdTimer: ReturnType<typeof setInterval> | undefined;

  constructor(
    private readonly display: Display,
    private readonly clipboard: Clipboard,
    private readonly deliver: (inputs: Input[]) => void,
    releaseControl: () => void,
  ) {
    this.guard = new EscapeGuard(() => this.send(tap("Escape")), releaseControl);
    display.keyField.hidden = true;
  }

  update(state: ViewState): void {
    this.state = state;
    const hasControl = state.control.isMine && state.control.allowed.control;
    if (hasControl && !this.capture) this.startCapture();
    else if (!hasControl && this.capture) this.stopCapture();
    this.clipboard.update(state);
  }

  async lockPointer(): Promise<void> {
    if (!this.capture) throw new Error("this viewer does not control the desktop");
    if (!this.state.hasRelativeMotion) throw new Error("this desktop takes no relative motion");
    await this.capture.mouse.lock();
    this.display.cursor.followMouse(null);
    this.display.keyField.focus({ preventScroll: true });
  }

  setTrackpad(isTrackpad: boolean): void {
    if (isTrackpad === this.isTrackpad) return;
    this.isTrackpad = isTrackpad;
    if (this.capture) this.captureTouch();
  }

  /** A phone opens its keyboard only when a field gains the focus. */
  focus(): void {
    this.display.keyField.blur();
    this.display.keyField.inputMode = "text";
    this.display.keyField.focus({ preventScroll: true });
  }

  private captureTouch(): void {
    const { display, target, isTrackpad } = this;
    display.gestures.setHandler(isTrackpad ? new Trackpad(target, display) : new DirectTouch(target));
    display.scroller.classList.toggle("trackpad", isTrackpad);
  }

  private startCapture(): void {
    const listeners = new AbortController();
    const { signal } = listeners;
    const { frame, scroller, keyField, cursor, zoom } = this.display;
    new Keyboard(keyField, this.guard, this.clipboard, (inputs) => this.send(inputs), signal);
    const mouse = new Mouse(frame, this.target, signal);
    this.captureTouch();
    this.capture = { listeners, mouse };

    const releaseAll = () => {
      this.guard.flush();
      mouse.forgetButtons();
      if (this.pressed.size > 0) this.send([{ type: "release-all" }]);
    };
    keyField.addEventListener("blur", releaseAll, { signal });
    window.addEventListener("blur", releaseAll, { signal });
    const onPointer = (event: PointerEvent) => {
      cursor.followMouse(event.pointerType === "touch" || mouse.isLocked ? null : zoom.fractionAt(event));
      if (event.type === "pointerdown") keyField.focus({ preventScroll: true });
      // The context menu may be used to copy.
      if (event.button === 2) this.send(this.clipboard.beforeRemoteCopy());
    };
    for (const type of ["pointerdown", "pointermove"] as const)
      frame.addEventListener(type, onPointer, { signal, capture: true });
    frame.addEventListener("pointerleave", () => cursor.followMouse(null), { signal });
    // A touch beside the picture is part of a gesture, and must not move the focus or open the browser's menu.
    const onTouch = (event: PointerEvent) => {
      if (event.pointerType === "touch") keyField.focus({ preventScroll: true });
    };
    scroller.addEventListener("pointerdown", onTouch, { signal });
    for (const type of ["mousedown", "contextmenu"])
      scroller.addEventListener(type, (event) => event.preventDefault(), { signal });
    frame.classList.add("driven");
    Object.assign(keyField, { hidden: false, inputMode: matchMedia("(pointer: coarse)").matches ? "none" : "text" });
    keyField.focus({ preventScroll: true });
  }

  private stopCapture(): void {
    if (this.capture?.mouse.isLocked) document.exitPointerLock();
    this.capture?.listeners.abort();
    this.capture = null;
    this.display.gestures.setHandler(null);
    this.display.scroller.classList.remove("trackpad");
    this.guard.cancel();
    this.pressed.clear();
    this.restartHoldTimer();
    this.display.keyField.hidden = true;
    this.display.frame.classList.remove("driven");
    this.display.cursor.followMouse(null);
  }

  private send(inputs: Input[]): void {
    const track = (name: string, isDown: boolean, period = HOLD_INTERVAL_MS) => {
      if (isDown) this.pressed.set(name, period);
      else this.pressed.delete(name);
    };
    for (const input of inputs) {
      if (input.type === "key") track(input.code || input.key, input.isDown, KEY_HOLD_INTERVAL_MS);
      else if (input.type === "button") track(input.button, input.isDown);
      else if (input.type === "modifiers") track("modifiers", input.held !== 0);
      else if (input.type === "release-all") this.pressed.clear();
    }
    if (inputs.length === 0) return;
    this.restartHoldTimer();
    // A `hold` sent with a key press tells the node that more holds will follow.
    const hasPress = inputs.some((input) => input.type === "key" && input.isDown);
    this.deliver(hasPress ? [...inputs, { type: "hold" }] : inputs);
  }

  private restartHoldTimer(): void {
    clearInterval(this.holdTimer);
    if (this.pressed.size === 0) return;
    this.holdTimer = setInterval(() => this.deliver([{ type: "hold" }]), Math.min(...this.pressed.values()));
  }
}
