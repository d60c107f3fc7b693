/** The page around the element, served at BASE/n/NODE. The page's URL is the link. */

import "../element/view.ts";
import { parseLink, withOption } from "../link.ts";
import { setUpActivity } from "./activity.ts";
import { setUpControl } from "./control.ts";
import { byId, setText } from "./dom.ts";
import { setUpFocus } from "./focus.ts";
import { statusText } from "./format.ts";
import { setUpMonitorMenu } from "./monitors.ts";
import { setUpPanel } from "./panel.ts";
import { setUpPanes } from "./panes.ts";
import { setUpPresets } from "./presets.ts";
import { setUpShortcuts } from "./shortcuts.ts";
import { setUpToast } from "./toast.ts";

const SCALINGS = ["fit", "actual"];

const view = document.createElement("framewire-view");
view.id = "view";
view.setAttribute("loading", "eager");

function showLink(): void {
  const { link } = parseLink(location.href);
  document.documentElement.dataset.ui = link?.bare ? "none" : "full";
  const href = link ? `${link.base}/r/${encodeURIComponent(link.node)}${location.hash}` : ".";
  Object.assign(byId("replay"), { href, hidden: !link?.mayReplay });
}

function applyLink(): void {
  showLink();
  view.link = location.href;
}

function showStatus(): void {
  const { phase, node } = view.state;
  document.documentElement.dataset.phase = view.hidden && view.state.control.allowed.terminal ? "live" : phase;
  document.title = node ? `${node} – framewire` : "framewire";
  setText("node", node || "framewire");
  setText("recorded", view.state.isRecorded ? "Recording" : "");
  setText("status", statusText(view.state, Boolean(view.hidden)));
}

for (const scaling of SCALINGS) {
  byId(scaling).addEventListener("click", () => {
    view.setAttribute("scaling", scaling);
    for (const id of SCALINGS) byId(id).setAttribute("aria-pressed", String(id === scaling));
  });
}

byId("fullscreen").hidden = !document.fullscreenEnabled;
byId("fullscreen").addEventListener("click", () => byId("stage").requestFullscreen({ navigationUI: "hide" }));

byId("refresh").addEventListener("click", () => view.refresh());

setUpPanes(view, showStatus);
view.addEventListener("statechange", showStatus);
setUpControl(view, setUpToast(view));
setUpActivity(view);
setUpFocus(view);
setUpShortcuts(view);
setUpMonitorMenu(
  view,
  () => view.state,
  (name) => view.setAttribute("monitor", name),
);
setUpPanel(view);
setUpPresets(view);
view.addEventListener("tokenchange", ({ detail: token }) => {
  history.replaceState(history.state, "", withOption(location.hash, "token", token));
  showLink();
});
window.addEventListener("hashchange", applyLink);
applyLink();
byId("panes").prepend(view);
