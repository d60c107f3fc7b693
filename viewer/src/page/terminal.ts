/** The node's live terminal. The holder of control types into it, and sets its size. */

import { EscapeGuard } from "../element/escape.ts";
import { isChord } from "../element/keys.ts";
import { clamp } from "../element/layout.ts";
import type { FramewireView } from "../element/view.ts";
import { TERMINAL_COLUMNS, TERMINAL_ROWS } from "../wire/control.ts";
import type { PressKey } from "./key-row.ts";
import { saveSetting } from "./storage.ts";
import { TerminalScreen } from "./terminal-screen.ts";
import { TerminalTabs } from "./terminal-tabs.ts";

export { TerminalScreen };

const QUERIES = [
  { final: "c" },
  { prefix: ">", final: "c" },
  { final: "n" },
  { prefix: "?", final: "n" },
  { intermediates: "$", final: "p" },
  { prefix: "?", intermediates: "$", final: "p" },
];

const PLAIN_KEYS: Readonly<Record<string, string | undefined>> = { Escape: "\x1b", Tab: "\t" };
const ARROW_LETTERS: Readonly<Record<string, string>> = {
  ArrowUp: "A",
  ArrowDown: "B",
  ArrowRight: "C",
  ArrowLeft: "D",
};

export interface TerminalPane {
  readonly pressKey: PressKey;
  /** A hidden terminal is not streamed. */
  setVisible(isVisible: boolean): void;
}

export function setUpTerminal(view: FramewireView, pane: HTMLElement, reader: HTMLInputElement): TerminalPane {
  const screen = new TerminalScreen(pane);
  const terminal = screen.xterm;
  const tabs = new TerminalTabs(view, {
    output: (output) => screen.show(output),
    switched: () => screen.layOut(),
    picked: () => terminal.focus(),
  });
  const type = (bytes: Uint8Array) => tabs.send({ type: "terminal-keys", bytes });
  const guard = new EscapeGuard(
    () => terminal.input("\x1b"),
    () => view.requestControl("give-back"),
  );
  let isMine = false;

  function resize(columns: number, rows: number): void {
    tabs.send({
      type: "terminal-size",
      columns: clamp(columns, TERMINAL_COLUMNS.min, TERMINAL_COLUMNS.max),
      rows: clamp(rows, TERMINAL_ROWS.min, TERMINAL_ROWS.max),
    });
  }

  function copySelection(event: KeyboardEvent): void {
    // Left to the browser, Ctrl-Shift-C would open the developer tools.
    event.preventDefault();
    // Unlike `navigator.clipboard`, this also works without HTTPS. xterm.js gives the `copy` event its text.
    document.execCommand("copy");
    // The next Ctrl-C interrupts.
    terminal.clearSelection();
  }

  function updateControl(): void {
    const { control, node, phase } = view.state;
    if (phase === "failed") terminal.reset();
    terminal.options.disableStdin = !control.isMine;
    const hint = control.isMine ? "Press Escape twice to give control back." : "It is read-only without control.";
    terminal.textarea?.setAttribute("aria-label", `Terminal of ${node}. ${hint}`);
    if (isMine === control.isMine) return;
    isMine = control.isMine;
    guard.cancel();
    screen.resizer = isMine ? resize : null;
    screen.layOut();
  }

  // The node answers programs' terminal queries. An answer from here would count as the holder's typing.
  for (const query of QUERIES) terminal.parser.registerCsiHandler(query, () => true);
  for (const colour of [4, 10, 11, 12]) terminal.parser.registerOscHandler(colour, (data) => data.includes("?"));
  terminal.parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
  terminal.onData((text) => type(new TextEncoder().encode(text)));
  terminal.onBinary((text) => type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
  // Returning false leaves the key to the page or the browser.
  terminal.attachCustomKeyEventHandler((event) => {
    if (!isMine) return event.shiftKey && event.key.startsWith("Page");
    event.stopPropagation();
    if (event.type !== "keydown") return true;
    const isIntercepted = guard.intercept(event);
    const isCopy = terminal.hasSelection() && isChord(event, "c");
    if (isCopy) copySelection(event);
    // The browser turns Ctrl-V into a `paste` event, which xterm.js handles.
    return !isIntercepted && !isCopy && !isChord(event, "v");
  });

  reader.checked = terminal.options.screenReaderMode === true;
  reader.addEventListener("change", () => {
    terminal.options.screenReaderMode = reader.checked;
    saveSetting("reader", String(reader.checked));
  });
  view.addEventListener("statechange", updateControl);
  updateControl();
  const pressKey: PressKey = (key) => {
    guard.flush();
    const prefix = terminal.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[";
    terminal.input(PLAIN_KEYS[key] ?? prefix + ARROW_LETTERS[key]);
  };
  return { pressKey, setVisible: (isVisible) => tabs.setVisible(isVisible) };
}
