import { Modifier } from "../control.ts";
import { tap } from "../element/keys.ts";
import type { FramewireView } from "../element/view.ts";
import { byId } from "./dom.ts";
import { keysGoToTerminal } from "./focus.ts";
import { StickyModifiers } from "./sticky-modifiers.ts";
import { loadSetting, saveSetting } from "./storage.ts";

/** Takes a `data-key` of the row. */
export type PressKey = (key: string) => void;

const MODIFIER_BUTTONS = Object.entries({ "key-control": Modifier.control, "key-alt": Modifier.alt });

/** A phone's keyboard covers the page instead of resizing it, so the stage leaves that much room. */
function avoidKeyboard(viewport: VisualViewport): void {
  const update = () => {
    const covered = viewport.scale === 1 ? document.body.clientHeight - viewport.height - viewport.offsetTop : 0;
    byId("stage").style.setProperty("--keyboard", `${Math.max(0, Math.floor(covered))}px`);
  };
  for (const type of ["resize", "scroll"]) viewport.addEventListener(type, update);
}

/** On a touch screen, the holder's row of the keys that a phone's keyboard lacks, and of the touch settings. */
export function setUpKeyRow(view: FramewireView, pressTerminalKey: PressKey): void {
  const row = byId("key-row");
  const trackpad = byId("trackpad");
  const touchScreen = matchMedia("(any-pointer: coarse)");
  const modifiers = new StickyModifiers(() => {
    for (const [id, bit] of MODIFIER_BUTTONS) byId(id).ariaPressed = String((modifiers.latched & bit) !== 0);
  });

  function render(): void {
    const { isMine, allowed } = view.state.control;
    row.hidden = !isMine || !touchScreen.matches || !(allowed.control || allowed.terminal);
    trackpad.hidden = !allowed.control;
    if (row.hidden) modifiers.set(0);
  }

  function setTrackpad(isOn: boolean): void {
    view.toggleAttribute("trackpad", isOn);
    trackpad.ariaPressed = String(isOn);
  }

  function showKeyboard(): void {
    const field = keysGoToTerminal(view) ? byId("terminal").querySelector("textarea") : view;
    // A phone opens its keyboard only when a field gains the focus.
    field?.blur();
    field?.focus();
  }

  view.transformInput = (inputs) => modifiers.apply(inputs);
  for (const [id, bit] of MODIFIER_BUTTONS)
    byId(id).addEventListener("click", () => modifiers.set(modifiers.latched ^ bit));
  for (const button of row.querySelectorAll<HTMLElement>("[data-key]")) {
    const { key = "" } = button.dataset;
    button.addEventListener("click", () => {
      if (keysGoToTerminal(view)) pressTerminalKey(key);
      else view.sendInput(tap(key));
    });
  }
  byId("keyboard").addEventListener("click", showKeyboard);
  trackpad.addEventListener("click", () => {
    setTrackpad(!view.hasAttribute("trackpad"));
    saveSetting("trackpad", String(view.hasAttribute("trackpad")));
  });
  setTrackpad(loadSetting("trackpad") === "true");
  view.addEventListener("statechange", render);
  touchScreen.addEventListener("change", render);
  if (window.visualViewport) avoidKeyboard(window.visualViewport);
}
