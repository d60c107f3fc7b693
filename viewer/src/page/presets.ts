import type { FramewireView } from "../element/view.ts";
import { parseLink } from "../link.ts";
import type { Preset } from "../state.ts";
import { byId, setOptions } from "./dom.ts";
import { loadSetting, saveSetting } from "./storage.ts";

const AUTO = "auto";

function label({ name, widest, fps }: Preset): string {
  return `${name[0]?.toUpperCase()}${name.slice(1)}: ${widest ? `${widest} wide` : "full size"}, ${fps} fps`;
}

/** The menu that pins a preset. The link's `preset=` takes precedence over the saved setting. */
export function setUpPresets(view: FramewireView): void {
  const menu = byId("preset") as HTMLSelectElement;

  function render(): void {
    const { presets, preset, highestPreset } = view.state;
    const choice = view.getAttribute("preset")?.toLowerCase();
    const isPinned = presets.some((each) => each.name === choice);
    const firstAllowed = presets.findIndex((each) => each.name === highestPreset);
    const auto = new Option(isPinned || !preset ? "Auto" : `Auto (${preset})`, AUTO, false, !isPinned);
    const others = presets.map((each, index) =>
      Object.assign(new Option(label(each), each.name, false, each.name === choice), {
        disabled: index < firstAllowed,
      }),
    );
    setOptions(menu, [auto, ...others]);
  }

  const applyLinkOrSetting = () =>
    view.setAttribute("preset", parseLink(location.href).link?.preset || (loadSetting("preset") ?? AUTO));
  menu.addEventListener("change", () => {
    saveSetting("preset", menu.value);
    view.setAttribute("preset", menu.value);
    render();
  });
  view.addEventListener("statechange", render);
  window.addEventListener("hashchange", applyLinkOrSetting);
  applyLinkOrSetting();
}
