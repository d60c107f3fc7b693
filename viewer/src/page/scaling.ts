import type { FramewireView } from "../element/view.ts";
import { byId } from "./dom.ts";
import { loadSetting, nodeKey, saveSetting } from "./storage.ts";

const SCALINGS = ["fit", "actual"] as const;

/** The buttons Fit and 1:1. Each also undoes a pinch. Fit also resizes the desktop, where the node allows that. */
export function setUpScaling(view: FramewireView): void {
  const key = nodeKey("scaling");

  function apply(scaling: FramewireView["scaling"]): void {
    view.scaling = scaling;
    view.toggleAttribute("resizes", scaling === "fit");
    view.resetZoom();
    for (const id of SCALINGS) byId(id).ariaPressed = String(id === scaling);
  }

  for (const scaling of SCALINGS) {
    byId(scaling).addEventListener("click", () => {
      saveSetting(key, scaling);
      apply(scaling);
    });
  }
  // Without the bar, a saved 1:1 could not be undone.
  const isBare = document.documentElement.dataset.ui === "none";
  apply(!isBare && loadSetting(key) === "actual" ? "actual" : "fit");
}
