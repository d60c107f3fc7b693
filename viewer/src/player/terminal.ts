import type { TerminalOutput } from "../control.ts";
import { byId } from "../page/dom.ts";
import { loadTerminal } from "../page/load-terminal.ts";
import { recall, remember } from "../page/memory.ts";
import type { Screen } from "./screen.ts";

/** Shows the terminal beside the desktop, in a recording that has one. */
export function setUpTerminal(screen: Screen): void {
  const [pane, toggle] = [byId("terminal"), byId("beside")];
  let isWanted = recall("recorded-terminal") !== "false";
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

  function arrange(): void {
    const { hasTerminal, view } = screen.moment;
    const isAlone = hasTerminal && view.problem?.code === "no_monitors";
    pane.hidden = !isAlone && !(hasTerminal && isWanted);
    screen.hidden = isAlone;
    toggle.hidden = isAlone || !hasTerminal;
    toggle.ariaPressed = String(isWanted);
    if (!hasTerminal || isAskedFor) return;
    isAskedFor = true;
    void load();
  }

  screen.addEventListener("statechange", arrange);
  toggle.addEventListener("click", () => {
    isWanted = !isWanted;
    remember("recorded-terminal", String(isWanted));
    arrange();
  });
}
