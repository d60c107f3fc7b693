import type { FramewireView } from "../element/view.ts";
import { setUpDivider } from "./divider.ts";
import { byId } from "./dom.ts";
import { focusRemote } from "./focus.ts";
import { loadTerminal } from "./load-terminal.ts";
import { recall, remember } from "./memory.ts";

/** In the order that the switch goes through them. */
const LAYOUTS = ["both", "terminal", "desktop"] as const;
const OFFERS = {
  both: "Show the terminal beside the desktop",
  terminal: "Show the terminal alone",
  desktop: "Show the desktop alone",
};

type Layout = (typeof LAYOUTS)[number];

const after = (layout: Layout) => LAYOUTS[(LAYOUTS.indexOf(layout) + 1) % LAYOUTS.length];

/** Shows the desktop, the terminal or both. What is not shown is not sent. */
export function setUpPanes(view: FramewireView, changed: () => void): void {
  const button = byId("switch");
  let chosen = LAYOUTS.find((layout) => layout === recall("layout")) ?? "both";
  let terminal: "absent" | "loading" | "ready" = "absent";

  function render(): void {
    const { control, problem } = view.state;
    const isBare = document.documentElement.dataset.ui === "none";
    const hasDesktop = problem?.code !== "no_monitors";
    const layout = !control.allowed.terminal ? "desktop" : !hasDesktop ? "terminal" : isBare ? "desktop" : chosen;
    byId("panes").dataset.layout = layout;
    view.hidden = layout === "terminal";
    byId("terminal").hidden = layout === "desktop";
    byId("divider").hidden = layout !== "both";
    button.hidden = !control.allowed.terminal || !hasDesktop || isBare;
    button.ariaLabel = OFFERS[after(chosen)];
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
    chosen = after(chosen);
    remember("layout", chosen);
    render();
    focusRemote(view);
    changed();
  });
  view.addEventListener("statechange", render);
  setUpDivider();
}
