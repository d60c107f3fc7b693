/** The node's live terminal. The holder of control types into it, and sets its size. */

import type { TerminalOutput } from "../control.ts";
import { EscapeGuard } from "../element/escape.ts";
import { isChord } from "../element/keys.ts";
import type { FramewireView } from "../element/view.ts";
import { TERMINAL_COLUMNS, TERMINAL_ROWS } from "../wire/control.ts";
import { remember } from "./memory.ts";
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

const within = (value: number, { least, most }: { least: number; most: number }) =>
  Math.max(least, Math.min(most, value));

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
      { type: "terminal-size", columns: within(columns, TERMINAL_COLUMNS), rows: within(rows, TERMINAL_ROWS) },
    ]);
  }

  function followControl(): void {
    const { control, node, phase } = view.state;
    if (phase === "failed") terminal.reset();
    terminal.options.disableStdin = !control.isMine;
    const words = control.isMine ? "Press Escape twice to give control back." : "It is read-only without control.";
    terminal.textarea?.setAttribute("aria-label", `Terminal of ${node}. ${words}`);
    if (isMine === control.isMine) return;
    isMine = control.isMine;
    guard.cancel();
    screen.resizer = isMine ? resize : null;
    screen.layOut();
  }

  // The node answers what programs wait for. An answer from here would count as the holder's typing.
  for (const query of QUERIES) terminal.parser.registerCsiHandler(query, () => true);
  for (const colour of [4, 10, 11, 12]) terminal.parser.registerOscHandler(colour, (data) => data.includes("?"));
  terminal.parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
  terminal.onData((text) => type(new TextEncoder().encode(text)));
  terminal.onBinary((text) => type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
  // What it does not take is the page's or the browser's.
  terminal.attachCustomKeyEventHandler((event) => {
    if (!isMine) return event.shiftKey && event.key.startsWith("Page");
    event.stopPropagation();
    return event.type !== "keydown" || !(guard.takes(event) || (terminal.hasSelection() && isChord(event, "c")));
  });

  reader.checked = terminal.options.screenReaderMode === true;
  reader.addEventListener("change", () => {
    terminal.options.screenReaderMode = reader.checked;
    remember("reader", String(reader.checked));
  });
  view.addEventListener("statechange", followControl);
  view.addEventListener("terminal", (event) => screen.show((event as CustomEvent<TerminalOutput>).detail));
  followControl();
}
