import { type Control, type ControlEnd, NO_CONTROL } from "../control.ts";
import type { FramewireView } from "../element/view.ts";
import { byId, setText } from "./dom.ts";
import type { Tell } from "./toast.ts";
import { holding } from "./words.ts";

const TYPING_PAUSE_MS = 1000;
const ENDINGS: Partial<Record<ControlEnd, string>> = {
  idle: "Your control has ended, since you did nothing for a while.",
  ceiling: "Your control has lasted as long as it may.",
  disconnected: "Your control ended with the connection.",
  revoked: "Your control was taken away.",
  "session-ended": "Your control ended when the machine stopped sharing.",
};

interface KeyboardLock {
  readonly keyboard?: { lock(): Promise<void>; unlock(): void };
}

function standing({ holder, isMine, isAsking, allowed }: Control): string {
  if (isMine) return `You have control.${matchMedia("(pointer: coarse)").matches ? "" : " Esc twice gives it back."}`;
  if (!holder) return Object.values(allowed).some(Boolean) ? "Nobody has control." : "";
  return isAsking ? `${holding(holder)} Waiting for an answer.` : holding(holder);
}

function action({ holder, isMine, isAsking }: Control): string {
  if (isMine) return "Give back";
  if (isAsking) return "Stop asking";
  return holder && holder.role !== "agent" ? "Ask for control" : "Take control";
}

/** The rest of a sentence that was being typed as control ended must not take it again, or act as shortcuts. */
function swallowTyping(): void {
  const swallowing = new AbortController();
  const stopSoon = () => setTimeout(() => swallowing.abort(), TYPING_PAUSE_MS);
  let timer = stopSoon();
  const swallow = (event: KeyboardEvent) => {
    event.preventDefault();
    event.stopPropagation();
    clearTimeout(timer);
    timer = stopSoon();
  };
  for (const type of ["keydown", "keyup"] as const)
    window.addEventListener(type, swallow, { capture: true, signal: swallowing.signal });
}

/** Who has control, the button that takes it, and what its holder is asked and warned of. */
export function setUpControl(view: FramewireView, tell: Tell): void {
  let before = NO_CONTROL;
  let timer: ReturnType<typeof setInterval> | undefined;

  function showTimeLeft(): void {
    const endsAt = view.state.control.countdown?.endsAt ?? 0;
    setText("countdown-time", `${Math.max(0, Math.ceil((endsAt - Date.now()) / 1000))} s`);
  }

  function showPrompts({ isMine, askers: [asker], countdown, canExtend }: Control): void {
    byId("asked").hidden = !isMine || !asker;
    setText("asked-text", isMine && asker ? `${asker.name} asks for control.` : "");
    const warning = isMine ? countdown : null;
    const isIdle = warning?.reason === "idle";
    byId("countdown").hidden = !warning;
    setText("countdown-text", warning ? `${isIdle ? "Unless you go on, your" : "Your"} control ends in` : "");
    setText("keep", isIdle ? "Keep control" : "Extend");
    byId("keep").hidden = !isIdle && !canExtend;
    clearInterval(timer);
    timer = warning ? setInterval(showTimeLeft, 250) : undefined;
    showTimeLeft();
  }

  function onTurnChanged({ isMine, lastRelease }: Control): void {
    // In full screen, this also passes on Escape, Alt-Tab and the browser's own chords.
    const { keyboard } = navigator as KeyboardLock;
    if (isMine) {
      keyboard?.lock().catch(() => undefined);
      return;
    }
    keyboard?.unlock();
    byId("take").focus();
    const message = ENDINGS[lastRelease?.reason ?? "disconnected"];
    if (!message) return;
    tell({ message, hint: "T takes it again." });
    swallowTyping();
  }

  view.addEventListener("statechange", () => {
    const { control } = view.state;
    document.documentElement.dataset.control = control.isMine ? "mine" : control.holder ? "held" : "free";
    setText("holder", standing(control));
    setText("take", action(control));
    byId("take").hidden = !control.isOffered;
    byId("keyboard").hidden =
      !control.isMine || !control.allowed.control || !matchMedia("(any-pointer: coarse)").matches;
    showPrompts(control);
    if (control.isMine !== before.isMine) onTurnChanged(control);
    before = control;
  });

  // The keyboard stays with the other machine.
  document.addEventListener("mousedown", (event) => {
    if (view.state.control.isMine && event.target instanceof Element && event.target.closest("button"))
      event.preventDefault();
  });
  byId("bar").addEventListener("change", () => view.state.control.isMine && view.focus());

  const on = (id: string, act: (control: Control) => void) =>
    byId(id).addEventListener("click", () => act(view.state.control));
  on("take", ({ isMine, isAsking }) => view.requestControl(isMine || isAsking ? "give-back" : "ask"));
  on("hand-over", ({ askers }) => view.requestControl("hand-over", askers[0]?.id));
  on("decline", ({ askers }) => view.requestControl("decline", askers[0]?.id));
  on("keep", ({ countdown }) => view.requestControl(countdown?.reason === "idle" ? "keep" : "extend"));
  on("keyboard", () => view.focus());
}
