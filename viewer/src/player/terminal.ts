import type { TerminalOutput } from "../control.ts";
import { byId } from "../page/dom.ts";
import { loadTerminal } from "../page/load-terminal.ts";
import type { Screen } from "./screen.ts";

/** Shows the terminal beside the desktop, in a recording that has one. */
export function setUpTerminal(screen: Screen): void {
  const pane = byId("terminal");
  let isAskedFor = false;

  async function load(): Promise<void> {
    const early: TerminalOutput[] = [];
    let show = (output: TerminalOutput): unknown => early.push(output);
    screen.addEventListener("terminal", (event) => show((event as CustomEvent<TerminalOutput>).detail));
    const loaded = await loadTerminal(pane);
    const terminal = loaded && new loaded.TerminalScreen(pane);
    terminal?.xterm.textarea?.setAttribute("aria-label", "The recorded terminal");
    terminal?.xterm.attachCustomKeyEventHandler((event) => event.shiftKey && event.key.startsWith("Page"));
    show = (output) => terminal?.show(output);
    early.splice(0).forEach(show);
  }

  screen.addEventListener("statechange", () => {
    const { hasTerminal, view } = screen.moment;
    pane.hidden = !hasTerminal;
    screen.hidden = hasTerminal && view.problem?.code === "no_monitors";
    if (!hasTerminal || isAskedFor) return;
    isAskedFor = true;
    void load();
  });
}
