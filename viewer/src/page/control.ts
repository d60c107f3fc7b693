import { type Control, type ControlEnd, NO_CONTROL } from "../control.ts";
import type { FramewireView } from "../element/view.ts";
import { byId, setText } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import { Prompt } from "./prompt.ts";
import type { Tell } from "./toast.ts";
import { holding } from "./words.ts";

const ENDINGS: Partial<Record<ControlEnd, string>> = {
  idle: "Your control has ended, since you did nothing for a while.",
  ceiling: "Your control has lasted as long as it may.",
  disconnected: "The connection was lost. Your control is held for half a minute.",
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

/** Who has control, the button that takes it, and what its holder is asked and warned of. */
export function setUpControl(view: FramewireView, tell: Tell): void {
  const asked = new Prompt("asked");
  let before = NO_CONTROL;
  let timer: ReturnType<typeof setInterval> | undefined;

  function showTimeLeft(): void {
    const endsAt = view.state.control.countdown?.endsAt ?? 0;
    setText("countdown-time", `${Math.max(0, Math.ceil((endsAt - Date.now()) / 1000))} s`);
  }

  function showPrompts({ isMine, askers: [asker], countdown, canExtend }: Control): void {
    asked.show(isMine && asker ? asker.id : null);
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
      focusRemote(view);
      return;
    }
    keyboard?.unlock();
    // Not the button beside it, which a Space or an Enter that was meant for the other machine would press.
    byId("holder").focus();
    if (view.state.phase === "failed") return;
    const message = ENDINGS[lastRelease?.reason ?? "disconnected"];
    if (message) tell({ message, hint: lastRelease ? "T takes it again." : "" });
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

  // The second click of a double click would undo the first.
  const on = (id: string, act: (control: Control) => void) =>
    byId(id).addEventListener("click", ({ detail: clicks }) => clicks <= 1 && act(view.state.control));
  on("take", ({ isMine, isAsking }) => view.requestControl(isMine || isAsking ? "give-back" : "ask"));
  on("keep", ({ countdown }) => view.requestControl(countdown?.reason === "idle" ? "keep" : "extend"));
  on("keyboard", () => view.focus());
  asked.onClick("hand-over", (id) => view.requestControl("hand-over", id));
  asked.onClick("decline", (id) => view.requestControl("decline", id));
}
