import type { FramewireView } from "../element/view.ts";
import { setUpDivider } from "./divider.ts";
import { byId } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import type { PressKey } from "./key-row.ts";
import { loadTerminal } from "./load-terminal.ts";
import { loadSetting, nodeKey, saveSetting } from "./storage.ts";
import type { TerminalPane } from "./terminal.ts";

/** In the order that the switch cycles through. */
const LAYOUTS = ["both", "terminal", "desktop"] as const;
const SWITCH_LABELS = {
  both: "Show the terminal beside the desktop",
  terminal: "Show the terminal alone",
  desktop: "Show the desktop alone",
};

type Layout = (typeof LAYOUTS)[number];

const nextLayout = (layout: Layout) => LAYOUTS[(LAYOUTS.indexOf(layout) + 1) % LAYOUTS.length];

/** Shows the desktop, the terminal or both. A hidden pane is not streamed. Returns what presses the terminal's keys. */
export function setUpPanes(view: FramewireView, changed: () => void): PressKey {
  const button = byId("switch");
  const key = nodeKey("layout");
  let chosen = LAYOUTS.find((layout) => layout === loadSetting(key)) ?? "desktop";
  let pane: TerminalPane | undefined;
  let hadControl = false;
  let hasStartedLoading = false;

  function render(): void {
    const { control, problem } = view.state;
    const isBare = document.documentElement.dataset.ui === "none";
    const hasDesktop = problem?.code !== "no_monitors";
    // Control is of no use without the terminal, if the desktop takes no input.
    if (control.isMine && !hadControl && !control.allowed.control && chosen === "desktop") chosen = "both";
    hadControl = control.isMine;
    let layout = chosen;
    if (!control.allowed.terminal) layout = "desktop";
    else if (!hasDesktop) layout = "terminal";
    else if (isBare) layout = "desktop";
    byId("panes").dataset.layout = layout;
    view.hidden = layout === "terminal";
    byId("terminal").hidden = layout === "desktop";
    byId("terminal-pane").hidden = layout === "desktop";
    byId("divider").hidden = layout !== "both";
    button.hidden = !control.allowed.terminal || !hasDesktop || isBare;
    button.ariaLabel = SWITCH_LABELS[nextLayout(chosen)];
    button.title = `${button.ariaLabel} (C)`;
    pane?.setVisible(layout !== "desktop");
    if (layout === "desktop" || hasStartedLoading) return;
    hasStartedLoading = true;
    void loadTerminal(byId("terminal")).then((loaded) => {
      if (!loaded) return;
      pane = loaded.setUpTerminal(view, byId("terminal"), byId("reader") as HTMLInputElement);
      render();
      focusRemote(view);
    });
  }

  button.addEventListener("click", () => {
    chosen = nextLayout(chosen);
    saveSetting(key, chosen);
    render();
    focusRemote(view);
    changed();
  });
  view.addEventListener("statechange", render);
  setUpDivider();
  return (name) => pane?.pressKey(name);
}
