/** The node's terminal, in xterm.js. The holder of control sets its size, and the others shrink their type to fit. */

import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { TerminalOutput } from "../control.ts";
import { EscapeGuard } from "../element/escape.ts";
import { isChord } from "../element/keys.ts";
import type { FramewireView } from "../element/view.ts";
import { TERMINAL_COLUMNS, TERMINAL_ROWS } from "../wire/control.ts";
import { recall, remember } from "./memory.ts";

const FONT_SIZE = { usual: 14, least: 7 };
const RESIZE_MS = 60;
/** It first ends whatever sequence was cut off. */
const RESET = "\x18\x1bc";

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
  const fit = new FitAddon();
  const terminal = new Terminal({
    fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
    fontSize: FONT_SIZE.usual,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    theme: { background: "#101218", foreground: "#e8eaef" },
  });
  const type = (bytes: Uint8Array) => view.sendInput([{ type: "terminalKeys", bytes }]);
  const guard = new EscapeGuard(
    () => terminal.input("\x1b"),
    () => view.requestControl("give-back"),
  );
  let isMine = false;
  /** Control was last asked for from within the terminal. */
  let wasAskedHere = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function layOut(): void {
    if (pane.hidden) return;
    terminal.options.fontSize = FONT_SIZE.usual;
    const room = fit.proposeDimensions();
    if (!room?.cols || !room.rows) return;
    if (isMine) {
      view.sendInput([
        { type: "terminalSize", columns: within(room.cols, TERMINAL_COLUMNS), rows: within(room.rows, TERMINAL_ROWS) },
      ]);
    } else {
      const scale = Math.min(1, room.cols / terminal.cols, room.rows / terminal.rows);
      terminal.options.fontSize = Math.max(FONT_SIZE.least, Math.floor(FONT_SIZE.usual * scale));
    }
  }

  function layOutSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(layOut, RESIZE_MS);
  }

  function followControl(): void {
    const { control, node } = view.state;
    terminal.options.disableStdin = !control.isMine;
    const words = control.isMine ? "Press Escape twice to give control back." : "It is read-only without control.";
    terminal.textarea?.setAttribute("aria-label", `Terminal of ${node}. ${words}`);
    if (isMine === control.isMine) return;
    isMine = control.isMine;
    guard.cancel();
    layOut();
    if (isMine && (wasAskedHere || view.hidden || !control.allowed.control)) terminal.focus();
  }

  function show({ isFresh, columns, rows, data }: TerminalOutput): void {
    // Writing is queued, so the size changes in its turn.
    terminal.write(isFresh ? RESET : "", () => {
      if (columns === terminal.cols && rows === terminal.rows) return;
      terminal.resize(columns, rows);
      layOutSoon();
    });
    terminal.write(data);
  }

  terminal.loadAddon(fit);
  terminal.open(pane.appendChild(document.createElement("div")));
  // The node answers what programs wait for. An answer from here would count as the holder's typing.
  for (const query of QUERIES) terminal.parser.registerCsiHandler(query, () => true);
  for (const colour of [4, 10, 11, 12]) terminal.parser.registerOscHandler(colour, (data) => data.includes("?"));
  terminal.parser.registerDcsHandler({ intermediates: "$", final: "q" }, () => true);
  const noteFocus = () => {
    wasAskedHere = pane.contains(document.activeElement);
  };
  for (const type of ["keydown", "click"]) window.addEventListener(type, noteFocus, { capture: true });
  terminal.onData((text) => type(new TextEncoder().encode(text)));
  terminal.onBinary((text) => type(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
  // What it does not take is the page's or the browser's.
  terminal.attachCustomKeyEventHandler((event) => {
    if (!isMine) return event.shiftKey && event.key.startsWith("Page");
    event.stopPropagation();
    return event.type !== "keydown" || !(guard.takes(event) || (terminal.hasSelection() && isChord(event, "c")));
  });

  reader.checked = recall("reader") === "true";
  terminal.options.screenReaderMode = reader.checked;
  reader.addEventListener("change", () => {
    terminal.options.screenReaderMode = reader.checked;
    remember("reader", String(reader.checked));
  });
  new ResizeObserver(layOutSoon).observe(pane, { box: "border-box" });
  view.addEventListener("statechange", followControl);
  view.addEventListener("terminal", (event) => show((event as CustomEvent<TerminalOutput>).detail));
  followControl();
}
