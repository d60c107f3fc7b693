import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { TerminalOutput } from "../control.ts";
import { recall } from "./memory.ts";

const FONT_SIZE = { usual: 14, least: 7 };
const RESIZE_MS = 60;
/** It first ends whatever sequence was cut off. */
const RESET = "\x18\x1bc";

/** A terminal's output, in xterm.js. Its type shrinks to fit the pane. */
export class TerminalScreen {
  readonly xterm = new Terminal({
    fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
    fontSize: FONT_SIZE.usual,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    disableStdin: true,
    screenReaderMode: recall("reader") === "true",
    theme: { background: "#101218", foreground: "#e8eaef" },
  });
  /** While it is set, it is told what the pane has room for, and the type keeps its size. */
  resizer: ((columns: number, rows: number) => void) | null = null;
  private readonly fit = new FitAddon();
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly pane: HTMLElement) {
    this.xterm.loadAddon(this.fit);
    this.xterm.open(pane.appendChild(document.createElement("div")));
    new ResizeObserver(() => this.layOutSoon()).observe(pane, { box: "border-box" });
  }

  show({ isFresh, columns, rows, data }: TerminalOutput): void {
    const { xterm } = this;
    // Writing is queued, so the size changes in its turn.
    xterm.write(isFresh ? RESET : "", () => {
      if (columns === xterm.cols && rows === xterm.rows) return;
      xterm.resize(columns, rows);
      this.layOutSoon();
    });
    xterm.write(data);
  }

  layOut(): void {
    const { xterm } = this;
    if (this.pane.hidden) return;
    xterm.options.fontSize = FONT_SIZE.usual;
    const room = this.fit.proposeDimensions();
    if (!room?.cols || !room.rows) return;
    const scale = Math.min(1, room.cols / xterm.cols, room.rows / xterm.rows);
    if (this.resizer) this.resizer(room.cols, room.rows);
    else xterm.options.fontSize = Math.max(FONT_SIZE.least, Math.floor(FONT_SIZE.usual * scale));
  }

  private layOutSoon(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.layOut(), RESIZE_MS);
  }
}
