import { optionOf } from "../link.ts";
import { ALL, ALL_ID } from "../monitors.ts";
import type { Monitor, ViewState } from "../state.ts";
import { byId, setOptions } from "./dom.ts";
import { loadSetting, nodeKey, saveSetting } from "./storage.ts";

function label({ name, width, height, x, y, scale }: Monitor): string {
  return `${name}: ${width} × ${height} at ${x}, ${y}, ${scale}%`;
}

/** The monitor menu, for a node that has several. The link's `monitor=` takes precedence over the saved setting. */
export function setUpMonitorMenu(view: EventTarget, state: () => ViewState, pick: (name: string) => void): void {
  const menu = byId("monitor") as HTMLSelectElement;
  const key = nodeKey("monitor");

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
    saveSetting(key, menu.value);
    pick(menu.value);
  });
  const applyLinkOrSetting = () => pick(optionOf(location.hash, "monitor") || (loadSetting(key) ?? ""));
  window.addEventListener("hashchange", applyLinkOrSetting);
  applyLinkOrSetting();
}
