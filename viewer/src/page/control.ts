import { type Control, type ControlEnd, NO_CONTROL } from "../control.ts";
import type { FramewireView } from "../element/view.ts";
import type { ViewState } from "../state.ts";
import { byId, setText } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import { holderText } from "./format.ts";
import { Prompt } from "./prompt.ts";
import type { ShowToast } from "./toast.ts";

const END_MESSAGES: Partial<Record<ControlEnd, string>> = {
  idle: "Your control has ended, since you did nothing for a while.",
  ceiling: "Your control has lasted as long as it may.",
  disconnected: "The connection was lost. Your control is held for half a minute.",
  revoked: "Your control was taken away.",
  "session-ended": "Your control ended when the machine stopped sharing.",
};

interface KeyboardLock {
  readonly keyboard?: { lock(): Promise<void>; unlock(): void };
}

function statusText({ holder, isMine, isAsking, allowed }: Control): string {
  if (isMine) return `You have control.${matchMedia("(pointer: coarse)").matches ? "" : " Esc twice gives it back."}`;
  if (!holder) return Object.values(allowed).some(Boolean) ? "Nobody has control." : "";
  return isAsking ? `${holderText(holder)} Waiting for an answer.` : holderText(holder);
}

function buttonText({ holder, isMine, isAsking }: Control): string {
  if (isMine) return "Give back";
  if (isAsking) return "Stop asking";
  return holder && holder.role !== "agent" ? "Ask for control" : "Take control";
}

/** The control status, the button that takes control, and the holder's prompts and warnings. */
export function setUpControl(view: FramewireView, showToast: ShowToast): void {
  const requestPrompt = new Prompt("asked");
  let before = NO_CONTROL;
  let timer: ReturnType<typeof setInterval> | undefined;

  function showTimeLeft(): void {
    const endsAt = view.state.control.countdown?.endsAt ?? 0;
    setText("countdown-time", `${Math.max(0, Math.ceil((endsAt - Date.now()) / 1000))} s`);
  }

  function showPrompts({ isMine, askers: [asker], countdown, canExtend }: Control): void {
    requestPrompt.show(isMine && asker ? asker.id : null);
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

  function onControlChanged({ isMine, lastRelease }: Control): void {
    // In full screen, the keyboard lock also captures Escape, Alt-Tab and the browser's shortcuts.
    const { keyboard } = navigator as KeyboardLock;
    if (isMine) {
      keyboard?.lock().catch(() => undefined);
      focusRemote(view);
      return;
    }
    keyboard?.unlock();
    // Not the adjacent button, which a Space or Enter meant for the remote machine would press.
    byId("holder").focus();
    if (view.state.phase === "failed") return;
    const message = END_MESSAGES[lastRelease?.reason ?? "disconnected"];
    if (!message) return;
    const applies = ({ phase, control }: ViewState) => phase !== "failed" && !control.isMine && !control.isAsking;
    showToast({ message, hint: lastRelease ? "T takes it again." : "" }, applies);
  }

  view.addEventListener("statechange", () => {
    const { control } = view.state;
    document.documentElement.dataset.control = control.isMine ? "mine" : control.holder ? "held" : "free";
    setText("holder", statusText(control));
    setText("take", buttonText(control));
    byId("take").hidden = !control.isOffered;
    showPrompts(control);
    if (control.isMine !== before.isMine) onControlChanged(control);
    before = control;
  });

  // The second click of a double click would undo the first.
  const on = (id: string, handle: (control: Control) => void) =>
    byId(id).addEventListener("click", ({ detail: clicks }) => {
      if (clicks <= 1) handle(view.state.control);
    });
  on("take", ({ isMine, isAsking }) => view.requestControl(isMine || isAsking ? "give-back" : "ask"));
  on("keep", ({ countdown }) => view.requestControl(countdown?.reason === "idle" ? "keep" : "extend"));
  requestPrompt.onClick("hand-over", (id) => view.requestControl("hand-over", id));
  requestPrompt.onClick("decline", (id) => view.requestControl("decline", id));
}
