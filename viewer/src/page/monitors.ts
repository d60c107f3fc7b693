import type { FramewireView } from "../element/view.ts";
import { parseLink } from "../link.ts";
import { ALL, ALL_ID } from "../monitors.ts";
import type { Monitor } from "../state.ts";
import { byId, setOptions } from "./dom.ts";
import { recall, remember } from "./memory.ts";

function label({ name, width, height, x, y, scale }: Monitor): string {
  return `${name}: ${width} × ${height} at ${x}, ${y}, ${scale}%`;
}

/** The menu of monitors, for a node that has several. A link's own `monitor=` comes before what is remembered. */
export function setUpMonitors(view: FramewireView): void {
  const menu = byId("monitor") as HTMLSelectElement;
  // The path names the node.
  const key = `monitor.${location.pathname}`;

  view.addEventListener("statechange", () => {
    const { monitors, monitor, missingMonitor } = view.state;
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
    view.setAttribute("monitor", menu.value);
  });
  const follow = () => view.setAttribute("monitor", parseLink(location.href).link?.monitor || (recall(key) ?? ""));
  window.addEventListener("hashchange", follow);
  follow();
}
