/** The node's live terminal. The holder of control types into it, and sets its size. */

import type { TerminalOutput } from "../control.ts";
import { EscapeGuard } from "../element/escape.ts";
import { isChord } from "../element/keys.ts";
import type { FramewireView } from "../element/view.ts";
import { TERMINAL_COLUMNS, TERMINAL_ROWS } from "../wire/control.ts";
import { saveSetting } from "./storage.ts";
import { TerminalScreen } from "./terminal-screen.ts";

export { TerminalScreen };

const QUERIES = [
  { final: "c" },
  { prefix: ">", final: "c" },
  { final: "n" },
  { prefix: "?", final: "n" },
  { intermediates: "$", final: "p" },
  { prefix: "?", intermediates: "$", final: "p" },
];

const clamp = (value: number, { min, max }: { min: number; max: number }) => Math.max(min, Math.min(max, value));

export function setUpTerminal(view: FramewireView, pane: HTMLElement, reader: HTMLInputElement): void {
  const screen = new TerminalScreen(pane);
  const terminal = screen.xterm;
  const type = (bytes: Uint8Array) => view.sendInput([{ type: "terminal-keys", bytes }]);
  const guard = new EscapeGuard(
    () => terminal.input("\x1b"),
    () => view.requestControl("give-back"),
  );
  let isMine = false;

  function resize(columns: number, rows: number): void {
    view.sendInput([
      { type: "terminal-size", columns: clamp(columns, TERMINAL_COLUMNS), rows: clamp(rows, TERMINAL_ROWS) },
    ]);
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
    return !isIntercepted && !isCopy;
  });

  reader.checked = terminal.options.screenReaderMode === true;
  reader.addEventListener("change", () => {
    terminal.options.screenReaderMode = reader.checked;
    saveSetting("reader", String(reader.checked));
  });
  view.addEventListener("statechange", updateControl);
  view.addEventListener("terminal", (event) => screen.show((event as CustomEvent<TerminalOutput>).detail));
  updateControl();
}
