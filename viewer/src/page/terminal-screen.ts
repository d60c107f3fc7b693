import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { TerminalOutput } from "../control.ts";
import { loadSetting } from "./storage.ts";

const FONT_SIZE = { normal: 14, min: 7 };
const RESIZE_DEBOUNCE_MS = 60;
/** CAN aborts any unfinished escape sequence, and RIS resets the terminal. */
const RESET = "\x18\x1bc";

/** Renders terminal output with xterm.js. The font shrinks to fit the pane. */
export class TerminalScreen {
  readonly xterm = new Terminal({
    fontFamily: "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace",
    fontSize: FONT_SIZE.normal,
    scrollback: 5000,
    minimumContrastRatio: 4.5,
    disableStdin: true,
    screenReaderMode: loadSetting("reader") === "true",
    theme: { background: "#101218", foreground: "#e8eaef" },
  });
  /** While set, this callback receives the size that fits the pane, and the font keeps its size. */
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
    // Writes are queued, so the resize has to be queued with them.
    xterm.write(isFresh ? RESET : "", () => {
      if (columns === xterm.cols && rows === xterm.rows) return;
      xterm.resize(columns, rows);
      this.layOutSoon();
    });
    xterm.write(data);
  }

  layOut(): void {
    const { xterm } = this;
    if (!this.pane.offsetParent) return;
    xterm.options.fontSize = FONT_SIZE.normal;
    const available = this.fit.proposeDimensions();
    if (!available?.cols || !available.rows) return;
    const scale = Math.min(1, available.cols / xterm.cols, available.rows / xterm.rows);
    if (this.resizer) this.resizer(available.cols, available.rows);
    else xterm.options.fontSize = Math.max(FONT_SIZE.min, Math.floor(FONT_SIZE.normal * scale));
  }

  private layOutSoon(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.layOut(), RESIZE_DEBOUNCE_MS);
  }
}
