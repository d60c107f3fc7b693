import type { TerminalOutput } from "../control.ts";
import { byId } from "../page/dom.ts";
import { loadTerminal } from "../page/load-terminal.ts";
import { loadSetting, saveSetting } from "../page/storage.ts";
import type { RecordingElement } from "./element.ts";

/** Shows the terminal beside the desktop, in a recording that has one. */
export function setUpTerminal(player: RecordingElement): void {
  const pane = byId("terminal");
  const toggle = byId("beside");
  let isWanted = loadSetting("recorded-terminal") !== "false";
  let hasStartedLoading = false;

  async function load(): Promise<void> {
    const buffered: TerminalOutput[] = [];
    let show = (output: TerminalOutput): unknown => buffered.push(output);
    player.addEventListener("terminal", (event) => show((event as CustomEvent<TerminalOutput>).detail));
    const loaded = await loadTerminal(pane);
    const terminal = loaded && new loaded.TerminalScreen(pane);
    terminal?.xterm.textarea?.setAttribute("aria-label", "The recorded terminal");
    terminal?.xterm.attachCustomKeyEventHandler((event) => event.shiftKey && event.key.startsWith("Page"));
    show = (output) => terminal?.show(output);
    for (const output of buffered.splice(0)) show(output);
  }

  function updateLayout(): void {
    const { hasTerminal, view } = player.moment;
    const isAlone = hasTerminal && view.problem?.code === "no_monitors";
    pane.hidden = !isAlone && !(hasTerminal && isWanted);
    player.hidden = isAlone;
    toggle.hidden = isAlone || !hasTerminal;
    toggle.ariaPressed = String(isWanted);
    if (!hasTerminal || hasStartedLoading) return;
    hasStartedLoading = true;
    void load();
  }

  player.addEventListener("statechange", updateLayout);
  toggle.addEventListener("click", () => {
    isWanted = !isWanted;
    saveSetting("recorded-terminal", String(isWanted));
    updateLayout();
  });
}
