import { EscapeGuard } from "../element/escape.ts";
import { isCharacter } from "../element/keys.ts";
import type { FramewireView } from "../element/view.ts";
import { byId } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import { shortcutOf } from "./shortcut-key.ts";
import { TypingDetector } from "./typing.ts";

const SHORTCUTS = ["t", "c", "?"];
const EDITING_KEYS = ["Enter", "Tab", "Backspace"];

const pressesButton = ({ key, target }: KeyboardEvent) =>
  key === " " && target instanceof Element && target.matches("button, summary");

/** The page's shortcuts, active only without control. Text that was meant for the remote machine triggers none. */
export function setUpShortcuts(view: FramewireView): void {
  const dialog = byId("shortcuts") as HTMLDialogElement;
  const guard = new EscapeGuard(
    () => undefined,
    () => view.requestControl("give-back"),
  );
  const typing = new TypingDetector((shortcut) => {
    if (view.state.control.isMine) return;
    if (shortcut === "t") view.requestControl("ask");
    else if (shortcut === "?") dialog.showModal();
    else if (!byId("switch").hidden) byId("switch").click();
  });
  /** The start of the text being typed was lost, so the rest must not reach the remote machine either. */
  let isSuppressingText = false;
  const isForPage = ({ target }: Event) =>
    dialog.open ||
    (target instanceof Element && target.matches("select, .local, dialog[open] *, .panel :is(input, textarea)"));

  function classifyKey(event: KeyboardEvent): void {
    const isChord = event.metaKey || event.ctrlKey !== event.altKey;
    if (event.key === "Escape") typing.reset();
    else if (EDITING_KEYS.includes(event.key) || pressesButton(event)) typing.editingKey();
    else if (!isCharacter(event.key) || isChord) return;
    else if (SHORTCUTS.includes(shortcutOf(event)) && !view.state.control.isMine && !event.repeat)
      typing.shortcut(shortcutOf(event));
    else typing.text();
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (isForPage(event)) return;
    const { isMine } = view.state.control;
    isSuppressingText &&= typing.isTyping;
    classifyKey(event);
    isSuppressingText = typing.isTyping && (isSuppressingText || !isMine);
    const isBrowserShortcut = !isMine && (event.ctrlKey || event.metaKey || /^F\d+$/.test(event.key));
    if (isSuppressingText && !isBrowserShortcut) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  window.addEventListener("keydown", onKeyDown, { capture: true });
  window.addEventListener("pointerdown", () => typing.reset(), { capture: true });
  // Keys that are forwarded to the remote machine never bubble this far.
  document.addEventListener("keydown", (event) => {
    if (!view.state.control.isMine || isForPage(event)) return;
    const isIntercepted = guard.intercept(event);
    if (isIntercepted) return;
    // The browser gives the character to whatever has the focus after this event.
    if (isCharacter(event.key) && !pressesButton(event)) focusRemote(view);
  });
  byId("help").addEventListener("click", () => dialog.showModal());
  dialog.addEventListener("close", () => focusRemote(view));
}
