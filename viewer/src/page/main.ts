/** The page around the element, served at BASE/n/NODE. Its own address is the link. */

import "../element/view.ts";
import { parseLink } from "../link.ts";
import { byId, setText } from "./dom.ts";
import { setUpMonitors } from "./monitors.ts";
import { setUpPanel } from "./panel.ts";
import { setUpPresets } from "./presets.ts";
import { setUpToast } from "./toast.ts";
import { statusSentence } from "./words.ts";

const SCALINGS = ["fit", "actual"];

const view = document.createElement("framewire-view");
view.id = "view";

function followLink(): void {
  document.documentElement.dataset.ui = parseLink(location.href).link?.bare ? "none" : "full";
  view.setAttribute("link", location.href);
}

view.addEventListener("statechange", () => {
  const { phase, node } = view.state;
  document.documentElement.dataset.phase = phase;
  document.title = node ? `${node} – framewire` : "framewire";
  setText("node", node || "framewire");
  setText("status", statusSentence(view.state));
});

for (const scaling of SCALINGS) {
  byId(scaling).addEventListener("click", () => {
    view.setAttribute("scaling", scaling);
    for (const id of SCALINGS) byId(id).setAttribute("aria-pressed", String(id === scaling));
  });
}

byId("fullscreen").hidden = !document.fullscreenEnabled;
byId("fullscreen").addEventListener("click", () => view.requestFullscreen({ navigationUI: "hide" }));

byId("refresh").addEventListener("click", () => view.refresh());

setUpMonitors(view);
setUpPanel(view);
setUpPresets(view);
setUpToast(view);
window.addEventListener("hashchange", followLink);
followLink();
byId("stage").prepend(view);
