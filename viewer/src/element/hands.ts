import type { Input } from "../control.ts";
import { INITIAL_STATE, type ViewState } from "../state.ts";
import { EscapeGuard } from "./escape.ts";
import { Keyboard } from "./keyboard.ts";
import { tap } from "./keys.ts";
import { moveTo } from "./layout.ts";
import { Mouse, type Surface } from "./mouse.ts";
import type { Stage } from "./stage.ts";
import { Touch } from "./touch.ts";

/** The node lets go of everything when it has heard nothing for three of these. */
const HOLD_MS = 1000;
/** While a key is down. The node keeps it from repeating when it has heard nothing for three of these. */
const KEY_HOLD_MS = 50;

/** Listens to the user while this viewer has control of the desktop, and keeps count of what is down. */
export class Hands {
  private state = INITIAL_STATE;
  private turn: { readonly listening: AbortController; readonly keyboard: Keyboard } | null = null;
  private readonly guard: EscapeGuard;
  /** Keys and buttons, by any name that tells them apart, each with how often the node must hear of it. */
  private readonly down = new Map<string, number>();
  private holding: ReturnType<typeof setInterval> | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly deliver: (inputs: Input[]) => void,
    giveBack: () => void,
  ) {
    this.guard = new EscapeGuard(() => this.send(tap("Escape")), giveBack);
    stage.keys.hidden = true;
  }

  follow(state: ViewState): void {
    this.state = state;
    const isDriving = state.control.isMine && state.control.allowed.control;
    if (isDriving !== Boolean(this.turn)) {
      if (isDriving) this.begin();
      else this.end();
    }
    this.turn?.keyboard.clipboard.follow(state);
  }

  /** A phone brings up its keyboard only for a field that gains the focus. */
  focus(): void {
    this.stage.keys.blur();
    this.stage.keys.inputMode = "text";
    this.stage.keys.focus({ preventScroll: true });
  }

  private begin(): void {
    const listening = new AbortController();
    const [{ signal }, { frame, keys, pointer }] = [listening, this.stage];
    const surface: Surface = {
      moveTo: ({ clientX, clientY }) => {
        const box = frame.getBoundingClientRect();
        return moveTo((clientX - box.left) / box.width, (clientY - box.top) / box.height, this.state);
      },
      send: (inputs) => {
        if (inputs.some(({ type }) => type === "button" || type === "scroll")) this.guard.flush();
        this.send(inputs);
      },
    };
    const keyboard = new Keyboard(keys, this.guard, (inputs) => this.send(inputs), signal);
    const mouse = new Mouse(frame, surface, signal);
    new Touch(frame, surface, signal);
    this.turn = { listening, keyboard };

    const letGo = () => {
      this.guard.flush();
      mouse.forgetButtons();
      if (this.down.size > 0) this.send([{ type: "release-all" }]);
    };
    keys.addEventListener("blur", letGo, { signal });
    window.addEventListener("blur", letGo, { signal });
    const onPointer = (event: PointerEvent) => {
      pointer.standDownFor(event.pointerType === "touch" ? null : frame);
      if (event.type === "pointerdown") keys.focus({ preventScroll: true });
      // The menu may be used to copy.
      if (event.button === 2) this.send(keyboard.clipboard.mayCopy());
    };
    for (const type of ["pointerdown", "pointermove"] as const)
      frame.addEventListener(type, onPointer, { signal, capture: true });
    frame.classList.add("driven");
    Object.assign(keys, { hidden: false, inputMode: matchMedia("(pointer: coarse)").matches ? "none" : "text" });
    keys.focus({ preventScroll: true });
  }

  private end(): void {
    this.turn?.listening.abort();
    this.turn = null;
    this.guard.cancel();
    this.down.clear();
    this.keepHolding();
    this.stage.keys.hidden = true;
    this.stage.frame.classList.remove("driven");
    this.stage.pointer.standDownFor(null);
  }

  private send(inputs: Input[]): void {
    const mark = (name: string, isDown: boolean, period = HOLD_MS) =>
      isDown ? this.down.set(name, period) : this.down.delete(name);
    for (const input of inputs) {
      if (input.type === "key") mark(input.code || input.key, input.isDown, KEY_HOLD_MS);
      else if (input.type === "button") mark(input.button, input.isDown);
      else if (input.type === "modifiers") mark("modifiers", input.held !== 0);
      else if (input.type === "release-all") this.down.clear();
    }
    if (inputs.length === 0) return;
    this.keepHolding();
    // A hold with a press tells the node that more will follow.
    const hasPress = inputs.some((input) => input.type === "key" && input.isDown);
    this.deliver(hasPress ? [...inputs, { type: "hold" }] : inputs);
  }

  private keepHolding(): void {
    clearInterval(this.holding);
    if (this.down.size === 0) return;
    this.holding = setInterval(() => this.deliver([{ type: "hold" }]), Math.min(...this.down.values()));
  }
}
