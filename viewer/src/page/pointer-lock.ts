import type { FramewireView } from "../element/view.ts";
import { problem } from "../problems.ts";
import { byId } from "./dom.ts";
import type { ShowToast } from "./toast.ts";

/** The button and the chord that capture the mouse, for games and other programs that read its movement. */
export function setUpPointerLock(view: FramewireView, showToast: ShowToast): void {
  const button = byId("lock");
  const touchOnly = matchMedia("(pointer: coarse) and (any-hover: none)");
  view.addEventListener("statechange", ({ detail: { control, hasRelativeMotion } }) => {
    button.hidden = !(control.isMine && control.allowed.control && hasRelativeMotion) || touchOnly.matches;
  });
  const lock = () =>
    view
      .lockPointer()
      .catch((error) => showToast(problem("pointer_lock_failed", error), (state) => state.control.isMine));
  button.addEventListener("click", lock);
  // In full screen there is no bar, and Escape may go to the desktop.
  const onKeyDown = (event: KeyboardEvent) => {
    if (!event.ctrlKey || !event.altKey || event.key !== "End" || button.hidden) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    if (event.repeat) return;
    if (document.pointerLockElement) document.exitPointerLock();
    else void lock();
  };
  window.addEventListener("keydown", onKeyDown, { capture: true });
}
