import type { FramewireView } from "../element/view.ts";
import { parseLink } from "../link.ts";
import type { Preset } from "../state.ts";
import { byId, setOptions } from "./dom.ts";
import { loadSetting, nodeKey, saveSetting } from "./storage.ts";

const AUTO = "auto";

const capitalized = (name: string) => name.charAt(0).toUpperCase() + name.slice(1);

function label({ name, widest, fps }: Preset): string {
  return `${capitalized(name)}: ${widest ? `${widest} wide` : "full size"}, ${fps} fps`;
}

/** The menu that pins a preset for this node. The link's `preset=` takes precedence over the saved setting. */
export function setUpPresets(view: FramewireView): void {
  const menu = byId("preset") as HTMLSelectElement;
  const key = nodeKey("preset");

  function render(): void {
    const { phase, presets, highestPreset } = view.state;
    const inUse = phase === "live" ? view.state.preset : null;
    const choice = view.getAttribute("preset")?.toLowerCase();
    const isPinned = presets.some((each) => each.name === choice);
    const firstAllowed = presets.findIndex((each) => each.name === highestPreset);
    const auto = new Option(isPinned || !inUse ? "Auto" : `Auto (${inUse})`, AUTO, false, !isPinned);
    const others = presets.map((each, index) => {
      const isChosen = each.name === choice;
      const text = isChosen && inUse && inUse !== choice ? `${capitalized(inUse)}, not ${choice}` : label(each);
      return Object.assign(new Option(text, each.name, false, isChosen), { disabled: index < firstAllowed });
    });
    setOptions(menu, [auto, ...others]);
  }

  const applyLinkOrSetting = () =>
    view.setAttribute("preset", parseLink(location.href).link?.preset || (loadSetting(key) ?? AUTO));
  menu.addEventListener("change", () => {
    saveSetting(key, menu.value);
    view.setAttribute("preset", menu.value);
    render();
  });
  view.addEventListener("statechange", render);
  window.addEventListener("hashchange", applyLinkOrSetting);
  applyLinkOrSetting();
}
