import { byId } from "./dom.ts";

/** Panels appear in the same place, so opening one closes the other. */
let closeOpenPanel: (() => void) | null = null;

/** Makes a button open and close the `.panel` that its `aria-controls` names. Escape closes the panel too. Returns its switch. */
export function setUpPanel(buttonId: string, onToggle: () => void): (isOpen: boolean) => void {
  const button = byId(buttonId);
  const panel = byId(button.getAttribute("aria-controls") ?? "");

  function setOpen(isOpen: boolean): void {
    if (isOpen === !panel.hidden) return;
    if (isOpen) closeOpenPanel?.();
    else if (panel.contains(document.activeElement)) button.focus();
    closeOpenPanel = isOpen ? () => setOpen(false) : null;
    panel.hidden = !isOpen;
    button.ariaExpanded = String(isOpen);
    onToggle();
  }

  // A long panel scrolls, which the keyboard can only do with the focus.
  panel.tabIndex = 0;
  button.addEventListener("click", () => {
    setOpen(Boolean(panel.hidden));
    if (document.activeElement === button) panel.focus();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") setOpen(false);
  });
  window.addEventListener("hashchange", () => setOpen(false));
  return setOpen;
}
