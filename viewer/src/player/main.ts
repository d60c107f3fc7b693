/** The page that lists and plays a node's recordings, served at BASE/r/NODE. The page's URL is the link. */

import { type Link, optionOf, pageUrl, parseLink } from "../link.ts";
import { setUpBar } from "../page/bar.ts";
import { byId, setText } from "../page/dom.ts";
import { holderText } from "../page/format.ts";
import { showGroupLink } from "../page/group-link.ts";
import { setUpMonitorMenu } from "../page/monitors.ts";
import { setUpSound } from "../page/sound.ts";
import { problemOf } from "../problems.ts";
import type { Problem } from "../state.ts";
import { RUNS } from "../wire/teach.ts";
import { setUpActions } from "./actions.ts";
import { fetchList, fetchOutline, type RecordingInfo } from "./api.ts";
import { setUpControls } from "./controls.ts";
import { setUpCopyLink } from "./copy-link.ts";
import { RecordingElement } from "./element.ts";
import { formatStart, showList } from "./list.ts";
import { setUpMakeSkill } from "./make-skill.ts";
import { hashAt, loadPosition, parseTime, savePosition } from "./position.ts";
import { setUpShortcuts } from "./shortcuts.ts";
import { setUpTerminal } from "./terminal.ts";
import { drawMarks, setUpTimeline } from "./timeline.ts";

/** `busy` applies to a growing recording and after a failure. */
const POLL_INTERVAL_MS = { busy: 3000, idle: 30_000 };
const NO_RECORDINGS: Problem = {
  code: "recording_unknown",
  message: "This node has no recordings.",
  hint: "One appears here once the node is recorded.",
};

const player = Object.assign(new RecordingElement(), { id: "view" });
const showActions = setUpActions(player);
const offerSkill = setUpMakeSkill(player);
let current: RecordingInfo | null = null;
let timer: ReturnType<typeof setTimeout> | undefined;
/** Responses to an earlier generation of requests are dropped. */
let generation = 0;
/** A recording picked from the list plays as soon as it is open. */
let shouldAutoplay = false;
let pickedUrl: string | undefined;
/** Where the player was before a reload. It applies to the first recording that is opened. */
let restored = loadPosition();

function close(reason: Problem): void {
  current = null;
  player.close(reason);
  showActions([], true);
}

/** Returns whether to poll again soon. */
async function refresh(link: Link, isCurrent: () => boolean): Promise<boolean> {
  const recordings = await fetchList(link);
  if (!isCurrent()) return false;
  const resumed = recordings.find((each) => each.id === restored?.id);
  const id = optionOf(location.hash, "recording") || (current ?? resumed ?? recordings.at(-1))?.id;
  const listed = recordings.find((each) => each.id === id);
  showList(recordings, id ?? "");
  if (id === undefined) {
    close(NO_RECORDINGS);
    return true;
  }
  const isUnchanged = listed && current?.id === id && current.bytes === listed.bytes && !current.growing;
  if (isUnchanged) return false;
  const outline = await fetchOutline(link, id);
  if (!isCurrent() || !listed) return true;
  const isNew = current?.id !== id;
  current = listed;
  const at = restored?.id === id ? restored.at : parseTime(optionOf(location.hash, "at"));
  restored = null;
  if (isNew) player.open(link, id, outline, at);
  else player.setOutline(outline);
  if (shouldAutoplay) player.updateSettings({ isPlaying: true });
  shouldAutoplay = false;
  drawMarks(outline);
  showActions(
    outline.marks.filter(({ channel }) => channel !== RUNS),
    isNew,
  );
  offerSkill(link, outline);
  return listed.growing;
}

async function load(): Promise<void> {
  clearTimeout(timer);
  const ownGeneration = ++generation;
  const { link, problem: linkProblem } = parseLink(location.href, "r");
  if (!link) return close(linkProblem);
  document.title = `Recordings of ${link.node} – framewire`;
  setText("node", link.node);
  showGroupLink(link);
  const isOnlyPlayed = optionOf(location.hash, "live") === "no";
  Object.assign(byId("live"), { href: pageUrl(link, "n", link.node, location.hash), hidden: isOnlyPlayed });
  const isBusy = await refresh(link, () => ownGeneration === generation).catch((error) => {
    const reason = problemOf(error);
    const isTransient = reason.code === "relay_unreachable";
    if (ownGeneration === generation && !(isTransient && current)) close(reason);
    if (ownGeneration === generation && !isTransient && reason.code !== "recording_unknown") showList([], "");
    return isTransient;
  });
  if (ownGeneration === generation && !document.hidden)
    timer = setTimeout(load, isBusy ? POLL_INTERVAL_MS.busy : POLL_INTERVAL_MS.idle);
}

function showStatus(): void {
  const { view, holder, position } = player.moment;
  if (player.settings.isPlaying && current && !current.growing && !player.isSeeking && position >= player.duration) {
    player.updateSettings({ isPlaying: false });
  }
  document.documentElement.dataset.phase = player.hidden ? "live" : view.phase;
  document.documentElement.dataset.control = holder ? "held" : "free";
  setText(
    "status",
    current ? [current.label, formatStart(current, position)].filter(Boolean).join(" · ") : "Recordings",
  );
  setText("holder", holder ? holderText(holder) : "");
}

byId("panes").prepend(player);
player.addEventListener("statechange", showStatus);
setUpBar();
setUpTimeline(player);
setUpCopyLink(() => hashAt(location.hash, { id: current?.id ?? "", at: player.position }, player.settings.monitor));
setUpControls(player);
setUpShortcuts(player);
setUpTerminal(player);
setUpSound(player);
setUpMonitorMenu(
  player,
  () => player.moment.view,
  (monitor) => player.updateSettings({ monitor }),
);
byId("recordings").addEventListener("click", ({ target, ctrlKey, metaKey }) => {
  const anchor = ctrlKey || metaKey ? null : (target as Element).closest("a");
  if (anchor?.href === location.href) player.updateSettings({ isPlaying: true });
  else pickedUrl = anchor?.href;
});
window.addEventListener("hashchange", () => {
  // Not set at the click: a response for the previous recording could arrive in between, and use it up.
  shouldAutoplay = pickedUrl === location.href;
  pickedUrl = undefined;
  current = null;
  restored = null;
  void load();
});
window.addEventListener("pagehide", () => savePosition(current ? { id: current.id, at: player.position } : restored));
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) void load();
});
close({ code: "loading", message: "Loading the recordings…", hint: "" });
void load();
