/** The page around the element, served at BASE/n/NODE. The page's URL is the link. */

import "../element/view.ts";
import { pageUrl, parseLink, withOption } from "../link.ts";
import { setUpActivity } from "./activity.ts";
import { setUpBar } from "./bar.ts";
import { setUpBrowserBar } from "./browser-bar.ts";
import { setUpComputer } from "./computer/panel.ts";
import { setUpControl } from "./control.ts";
import { setUpDetails } from "./details.ts";
import { byId, setText } from "./dom.ts";
import { setUpFiles } from "./files/panel.ts";
import { setUpFocus } from "./focus.ts";
import { isNodeConnected, statusText, titleText } from "./format.ts";
import { showGroupLink } from "./group-link.ts";
import { setUpHelp } from "./help.ts";
import { setUpKeyRow } from "./key-row.ts";
import { setUpMonitorMenu } from "./monitors.ts";
import { setUpPanes } from "./panes.ts";
import { setUpPointerLock } from "./pointer-lock.ts";
import { setUpPresets } from "./presets.ts";
import { setUpScaling } from "./scaling.ts";
import { setUpShortcuts } from "./shortcuts.ts";
import { setUpSound } from "./sound.ts";
import { setUpSkills } from "./teach/panel.ts";
import { setUpToast } from "./toast.ts";

const view = document.createElement("framewire-view");
view.id = "view";
view.setAttribute("loading", "eager");
view.toggleAttribute("zoomable", true);

const whoNeedsHelp = setUpHelp(view, showStatus);

function showLink(): void {
  const { link } = parseLink(location.href);
  document.documentElement.dataset.ui = link?.bare ? "none" : "full";
  const href = link ? pageUrl(link, "r", link.node, location.hash) : ".";
  Object.assign(byId("replay"), { href, hidden: !link?.mayReplay });
  showGroupLink(link);
}

function applyLink(): void {
  showLink();
  view.link = location.href;
}

function showStatus(): void {
  const { phase, node } = view.state;
  document.documentElement.dataset.phase = view.hidden && isNodeConnected(view.state) ? "live" : phase;
  document.title = titleText(view.state, whoNeedsHelp());
  setText("node", node || "framewire");
  setText("recorded", view.state.isRecorded ? "Recording" : "");
  byId("recorded").title = view.state.isRecorded ? "This desktop is being recorded." : "";
  setText("status", statusText(view.state, Boolean(view.hidden)));
}

byId("fullscreen").hidden = !document.fullscreenEnabled;
byId("fullscreen").addEventListener("click", () => byId("stage").requestFullscreen({ navigationUI: "hide" }));

byId("refresh").addEventListener("click", () => view.refresh());

setUpKeyRow(view, setUpPanes(view, showStatus));
view.addEventListener("statechange", showStatus);
const showToast = setUpToast(view);
setUpControl(view, showToast);
setUpFiles(view, showToast);
setUpComputer(view, showToast);
setUpSkills(view, showToast);
setUpPointerLock(view, showToast);
setUpActivity(view);
setUpBrowserBar(view);
setUpFocus(view);
setUpShortcuts(view);
setUpMonitorMenu(
  view,
  () => view.state,
  (name) => view.setAttribute("monitor", name),
);
setUpDetails(view);
setUpPresets(view);
view.addEventListener("tokenchange", ({ detail: token }) => {
  history.replaceState(history.state, "", withOption(location.hash, "token", token));
  showLink();
});
window.addEventListener("hashchange", applyLink);
applyLink();
setUpScaling(view);
setUpSound(view);
setUpBar();
byId("panes").prepend(view);
