/** Directs the holder's keys to the desktop or the terminal, whichever was used last, also after a reload. */

import type { FramewireView } from "../element/view.ts";
import { byId } from "./dom.ts";
import { loadTabSetting, nodeKey, saveTabSetting } from "./storage.ts";

let prefersTerminal = loadTabSetting(nodeKey("focus")) === "terminal";

export function keysGoToTerminal(view: FramewireView): boolean {
  return !byId("terminal").hidden && (prefersTerminal || Boolean(view.hidden) || !view.state.control.allowed.control);
}

/** Does nothing without control. */
export function focusRemote(view: FramewireView): void {
  if (!view.state.control.isMine) return;
  if (keysGoToTerminal(view)) {
    const field = byId("terminal").querySelector("textarea");
    // While the terminal is loading, keys meant for it must not reach the desktop.
    if (field) field.focus();
    else byId("holder").focus();
  } else if (document.activeElement !== view) view.focus();
}

/** Moves the focus from the remote machine to an open prompt or else to the bar, or back again. */
function toggleFocus(view: FramewireView): void {
  const focused = document.activeElement;
  const prompt = document.querySelector<HTMLElement>(".prompt:not([hidden])");
  const isRemote = focused === view || byId("terminal").contains(focused);
  const copyButton = view.shadowRoot?.querySelector<HTMLElement>("#copy-offer:not([hidden]) button");
  // Not one of the buttons, which a stray Enter would press.
  if (prompt && !byId("prompts").contains(focused)) prompt.focus();
  else if (copyButton && !copyButton.matches(":focus")) copyButton.focus();
  else if (isRemote) byId("holder").focus();
  else focusRemote(view);
}

export function setUpFocus(view: FramewireView): void {
  for (const pane of [view, byId("terminal")]) {
    const use = (event: Event) => {
      if (event instanceof KeyboardEvent && ["Tab", "Shift"].includes(event.key)) return;
      if (prefersTerminal === (pane !== view)) return;
      prefersTerminal = pane !== view;
      saveTabSetting(nodeKey("focus"), prefersTerminal ? "terminal" : "desktop");
    };
    for (const type of ["pointerdown", "keydown"]) pane.addEventListener(type, use, { capture: true });
  }
  // The page's own buttons do not take the keyboard focus from the remote machine.
  document.addEventListener("mousedown", (event) => {
    if (view.state.control.isMine && event.target instanceof Element && event.target.closest("button, #divider"))
      event.preventDefault();
  });
  // By keyboard, each arrow key changes a menu or a slider.
  let usesPointer = false;
  for (const type of ["pointerdown", "keydown"])
    byId("bar").addEventListener(type, () => (usesPointer = type === "pointerdown"));
  byId("bar").addEventListener("change", () => {
    if (usesPointer) focusRemote(view);
  });
  // The desktop takes Tab itself, so Tab must pass it by to reach the divider and the terminal's tabs.
  view.addEventListener("statechange", ({ detail: { control } }) => {
    if (control.isMine) view.tabIndex = -1;
    else view.removeAttribute("tabindex");
  });
  byId("prompts").addEventListener("click", ({ target }) => {
    if (target instanceof HTMLButtonElement) focusRemote(view);
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if (!event.ctrlKey || !event.altKey || event.key !== "Home") return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (!event.repeat) toggleFocus(view);
  };
  window.addEventListener("keydown", onKeyDown, { capture: true });
}
