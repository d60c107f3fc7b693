import { EscapeGuard } from "../element/escape.ts";
import type { FramewireView } from "../element/view.ts";
import { byId } from "./dom.ts";
import { shortcutOf } from "./shortcut-key.ts";

/** The page's own keys. Those that go to the other machine never get here. */
export function setUpShortcuts(view: FramewireView): void {
  const dialog = byId("shortcuts") as HTMLDialogElement;
  const guard = new EscapeGuard(
    () => undefined,
    () => view.requestControl("give-back"),
  );
  byId("help").addEventListener("click", () => dialog.showModal());

  document.addEventListener("keydown", (event) => {
    const { control } = view.state;
    if (dialog.open || event.target instanceof HTMLSelectElement || (control.isMine && guard.takes(event))) return;
    if (event.repeat || event.metaKey || (event.ctrlKey !== event.altKey && event.key !== "?")) return;
    const key = shortcutOf(event);
    if (key === "?") dialog.showModal();
    else if (key === "c" && !byId("switch").hidden) byId("switch").click();
    else if (key !== "t") return;
    else if (!control.isMine) view.requestControl("ask");
    else if (view.hidden || !control.allowed.control) byId("terminal").querySelector("textarea")?.focus();
    else view.focus();
    event.preventDefault();
  });
}
