import type { FramewireView } from "../element/view.ts";
import { parseLink } from "../link.ts";
import type { Preset } from "../state.ts";
import { byId } from "./dom.ts";

const AUTO = "auto";
const STORED_AS = "framewire.preset";

/** A browser may refuse the page its storage, and the choice then lasts until the page is closed. */
function remembered(choice?: string): string {
  try {
    if (choice !== undefined) localStorage.setItem(STORED_AS, choice);
    return localStorage.getItem(STORED_AS) ?? AUTO;
  } catch {
    return choice ?? AUTO;
  }
}

function label({ name, widest, fps }: Preset): string {
  return `${name[0]?.toUpperCase()}${name.slice(1)}: ${widest ? `${widest} wide` : "full size"}, ${fps} fps`;
}

/** The menu that pins a preset. A link's own `preset=` comes before what is remembered. */
export function setUpPresets(view: FramewireView): void {
  const menu = byId("preset") as HTMLSelectElement;
  let shown = "";

  function render(): void {
    const { presets, preset, highestPreset } = view.state;
    const choice = view.getAttribute("preset")?.toLowerCase();
    const isPinned = presets.some((each) => each.name === choice);
    const firstAllowed = presets.findIndex((each) => each.name === highestPreset);
    const auto = new Option(isPinned || !preset ? "Auto" : `Auto (${preset})`, AUTO, false, !isPinned);
    const others = presets.map((each, place) =>
      Object.assign(new Option(label(each), each.name, false, each.name === choice), {
        disabled: place < firstAllowed,
      }),
    );
    // Replacing the options would close the menu under the pointer.
    const content = JSON.stringify([auto, ...others].map((each) => [each.text, each.selected, each.disabled]));
    if (content !== shown) menu.replaceChildren(auto, ...others);
    shown = content;
  }

  const follow = () => view.setAttribute("preset", parseLink(location.href).link?.preset || remembered());
  menu.addEventListener("change", () => {
    view.setAttribute("preset", remembered(menu.value));
    render();
  });
  view.addEventListener("statechange", render);
  window.addEventListener("hashchange", follow);
  follow();
}
