import { byId } from "../page/dom.ts";
import { shortcutOf } from "../page/shortcut-key.ts";
import type { RecordingElement } from "./element.ts";
import { STEPS_MS } from "./timeline.ts";

const BUTTON_IDS = new Map(Object.entries({ " ": "play", s: "skip", f: "fullscreen", c: "beside", l: "copy-link" }));

/** The player's keys. A control that was reached with Tab keeps the keys it needs, and one that was clicked does not. */
export function setUpShortcuts(player: RecordingElement): void {
  let isFocusFromPointer = false;

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key === "Tab") isFocusFromPointer = false;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const target = event.target as HTMLElement;
    const key = shortcutOf(event);
    const isKeptBy = (selector: string) => !isFocusFromPointer && target.closest(selector) !== null;
    const scrollsTerminal = event.shiftKey && target.closest("#terminal") !== null;
    const step = isKeptBy("select, #side") || scrollsTerminal ? undefined : STEPS_MS[event.key];
    const id = isKeptBy(key === " " ? "select, button" : "select") ? undefined : BUTTON_IDS.get(key);
    if (step === undefined && !id) return;
    event.preventDefault();
    // Otherwise the key would give the clicked control a focus ring, although the control no longer takes keys.
    if (isFocusFromPointer && target.matches("select, button")) target.blur();
    if (step !== undefined) player.seek(player.position + step);
    if (id && !byId(id).closest("[hidden]")) byId(id).click();
  }

  document.addEventListener("pointerdown", () => (isFocusFromPointer = true), { capture: true });
  document.addEventListener("keydown", onKeyDown);
}
