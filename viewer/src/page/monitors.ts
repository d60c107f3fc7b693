import { optionOf } from "../link.ts";
import { ALL, ALL_ID } from "../monitors.ts";
import type { Monitor, ViewState } from "../state.ts";
import { byId, setOptions } from "./dom.ts";
import { recall, remember } from "./memory.ts";

function label({ name, width, height, x, y, scale }: Monitor): string {
  return `${name}: ${width} × ${height} at ${x}, ${y}, ${scale}%`;
}

/** The menu of monitors, for a node that has several. A link's own `monitor=` comes before what is remembered. */
export function setUpMonitorMenu(view: EventTarget, state: () => ViewState, pick: (name: string) => void): void {
  const menu = byId("monitor") as HTMLSelectElement;
  // The path names the node.
  const key = `monitor.${location.pathname}`;

  view.addEventListener("statechange", () => {
    const { monitors, monitor, missingMonitor } = state();
    menu.hidden = monitors.length < 2 && !missingMonitor;
    const options = monitors.map(
      (each) => new Option(label(each), each.name, false, !missingMonitor && each.id === monitor?.id),
    );
    if (monitors.length > 1) options.push(new Option("All monitors", ALL, false, monitor?.id === ALL_ID));
    if (missingMonitor) options.push(new Option(`${missingMonitor}: unplugged`, missingMonitor, false, true));
    setOptions(menu, options);
  });
  menu.addEventListener("change", () => {
    remember(key, menu.value);
    pick(menu.value);
  });
  const follow = () => pick(optionOf(location.hash, "monitor") || (recall(key) ?? ""));
  window.addEventListener("hashchange", follow);
  follow();
}
