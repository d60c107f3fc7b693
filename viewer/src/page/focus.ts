/** Directs the holder's keys to the desktop or the terminal, whichever was used last, also after a reload. */

import type { FramewireView } from "../element/view.ts";
import { byId } from "./dom.ts";
import { loadTabSetting, saveTabSetting } from "./storage.ts";

let prefersTerminal = loadTabSetting("focus") === "terminal";

/** Does nothing without control. */
export function focusRemote(view: FramewireView): void {
  const { isMine, allowed } = view.state.control;
  if (!isMine) return;
  const terminal = byId("terminal");
  if (!terminal.hidden && (prefersTerminal || view.hidden || !allowed.control)) {
    const field = terminal.querySelector("textarea");
    // While the terminal is loading, keys meant for it must not reach the desktop.
    if (field) field.focus();
    else byId("holder").focus();
  } else if (document.activeElement !== view) view.focus();
}

export function setUpFocus(view: FramewireView): void {
  for (const pane of [view, byId("terminal")]) {
    const use = (event: Event) => {
      if (event instanceof KeyboardEvent && ["Tab", "Shift"].includes(event.key)) return;
      if (prefersTerminal === (pane !== view)) return;
      prefersTerminal = pane !== view;
      saveTabSetting("focus", prefersTerminal ? "terminal" : "desktop");
    };
    for (const type of ["pointerdown", "keydown"]) pane.addEventListener(type, use, { capture: true });
  }
  // The page's own buttons do not take the keyboard focus from the remote machine.
  document.addEventListener("mousedown", (event) => {
    if (view.state.control.isMine && event.target instanceof Element && event.target.closest("button, #divider"))
      event.preventDefault();
  });
  byId("bar").addEventListener("change", () => focusRemote(view));
}
