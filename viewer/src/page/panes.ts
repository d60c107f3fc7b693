import type { FramewireView } from "../element/view.ts";
import { setUpDivider } from "./divider.ts";
import { byId } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import { loadTerminal } from "./load-terminal.ts";
import { loadSetting, saveSetting } from "./storage.ts";

/** In the order that the switch cycles through. */
const LAYOUTS = ["both", "terminal", "desktop"] as const;
const SWITCH_LABELS = {
  both: "Show the terminal beside the desktop",
  terminal: "Show the terminal alone",
  desktop: "Show the desktop alone",
};

type Layout = (typeof LAYOUTS)[number];

const nextLayout = (layout: Layout) => LAYOUTS[(LAYOUTS.indexOf(layout) + 1) % LAYOUTS.length];

/** Shows the desktop, the terminal or both. A hidden pane is not streamed. */
export function setUpPanes(view: FramewireView, changed: () => void): void {
  const button = byId("switch");
  let chosen = LAYOUTS.find((layout) => layout === loadSetting("layout")) ?? "both";
  let terminal: "absent" | "loading" | "ready" = "absent";

  function render(): void {
    const { control, problem } = view.state;
    const isBare = document.documentElement.dataset.ui === "none";
    const hasDesktop = problem?.code !== "no_monitors";
    let layout = chosen;
    if (!control.allowed.terminal) layout = "desktop";
    else if (!hasDesktop) layout = "terminal";
    else if (isBare) layout = "desktop";
    byId("panes").dataset.layout = layout;
    view.hidden = layout === "terminal";
    byId("terminal").hidden = layout === "desktop";
    byId("divider").hidden = layout !== "both";
    button.hidden = !control.allowed.terminal || !hasDesktop || isBare;
    button.ariaLabel = SWITCH_LABELS[nextLayout(chosen)];
    button.title = `${button.ariaLabel} (C)`;
    view.toggleAttribute("terminal", layout !== "desktop" && terminal === "ready");
    if (layout === "desktop" || terminal !== "absent") return;
    terminal = "loading";
    void loadTerminal(byId("terminal")).then((loaded) => {
      if (!loaded) return;
      loaded.setUpTerminal(view, byId("terminal"), byId("reader") as HTMLInputElement);
      terminal = "ready";
      render();
      focusRemote(view);
    });
  }

  button.addEventListener("click", () => {
    chosen = nextLayout(chosen);
    saveSetting("layout", chosen);
    render();
    focusRemote(view);
    changed();
  });
  view.addEventListener("statechange", render);
  setUpDivider();
}
