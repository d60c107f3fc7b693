/** The page that lists and plays a node's recordings, served at BASE/r/NODE. Its own address is the link. */

import { type Link, optionOf, parseLink, withOption } from "../link.ts";
import { byId, setText } from "../page/dom.ts";
import { setUpMonitorMenu } from "../page/monitors.ts";
import { holding } from "../page/words.ts";
import { problemOf } from "../problems.ts";
import type { Problem } from "../state.ts";
import { fetchList, fetchOutline, type Listed } from "./archive.ts";
import { setUpControls } from "./controls.ts";
import { showList, startOf } from "./list.ts";
import { Screen } from "./screen.ts";
import { setUpTerminal } from "./terminal.ts";
import { drawMarks, setUpTimeline } from "./timeline.ts";

/** How often the relay is asked again: for a recording that grows or after a failure, and otherwise. */
const PERIOD_MS = { busy: 3000, calm: 30_000 };
const NONE: Problem = {
  code: "recording_unknown",
  message: "This node has no recordings.",
  hint: "One appears here once the node is recorded.",
};

const screen = Object.assign(new Screen(), { id: "view" });
let open: Listed | null = null;
let timer: ReturnType<typeof setTimeout> | undefined;
/** An answer to an earlier round is dropped. */
let round = 0;
/** One that is picked from the list plays as soon as it is open. */
let isPicked = false;

function close(why: Problem): void {
  open = null;
  screen.close(why);
}

/** Returns whether to ask again soon. */
async function follow(link: Link, isCurrent: () => boolean): Promise<boolean> {
  const recordings = await fetchList(link);
  if (!isCurrent()) return false;
  const id = optionOf(location.hash, "recording") || (open ?? recordings.at(-1))?.id;
  const listed = recordings.find((each) => each.id === id);
  showList(recordings, id ?? "");
  if (id === undefined) close(NONE);
  if (id === undefined || (listed && open?.id === id && open.bytes === listed.bytes && !open.growing)) return !listed;
  const outline = await fetchOutline(link, id);
  if (!isCurrent() || !listed) return true;
  const isNew = open?.id !== id;
  open = listed;
  if (isNew) screen.open(link, id, outline, 1000 * (Number(optionOf(location.hash, "at")) || 0));
  else screen.setOutline(outline);
  if (isPicked) screen.setManner({ isPlaying: true });
  isPicked = false;
  drawMarks(outline);
  return listed.growing;
}

async function load(): Promise<void> {
  clearTimeout(timer);
  const mine = ++round;
  const { link, problem: wrong } = parseLink(location.href, "r");
  if (!link) return close(wrong);
  document.title = `Recordings of ${link.node} – framewire`;
  setText("node", link.node);
  const hash = withOption(withOption(location.hash, "recording", ""), "at", "");
  Object.assign(byId("live"), { href: `${link.base}/n/${encodeURIComponent(link.node)}${hash}`, hidden: false });
  const isBusy = await follow(link, () => mine === round).catch((error) => {
    const why = problemOf(error);
    const isPassing = why.code === "relay_unreachable";
    if (mine === round && !(isPassing && open)) close(why);
    if (mine === round && !isPassing && why.code !== "recording_unknown") showList([], "");
    return isPassing;
  });
  if (mine === round && !document.hidden) timer = setTimeout(load, isBusy ? PERIOD_MS.busy : PERIOD_MS.calm);
}

function showStatus(): void {
  const { view, holder, position } = screen.moment;
  if (screen.manner.isPlaying && open && !open.growing && !screen.isSeeking && position >= screen.duration) {
    screen.setManner({ isPlaying: false });
  }
  document.documentElement.dataset.phase = screen.hidden ? "live" : view.phase;
  document.documentElement.dataset.control = holder ? "held" : "free";
  setText("status", open ? [open.label, startOf(open, position)].filter(Boolean).join(" · ") : "Recordings");
  setText("holder", holder ? holding(holder) : "");
}

byId("panes").prepend(screen);
screen.addEventListener("statechange", showStatus);
setUpTimeline(screen);
setUpControls(screen);
setUpTerminal(screen);
setUpMonitorMenu(
  screen,
  () => screen.moment.view,
  (monitor) => screen.setManner({ monitor }),
);
byId("recordings").addEventListener("click", ({ target, ctrlKey, metaKey }) => {
  const anchor = ctrlKey || metaKey ? null : (target as Element).closest("a");
  if (anchor?.href === location.href) screen.setManner({ isPlaying: true });
  else isPicked = anchor !== null;
});
window.addEventListener("hashchange", () => {
  open = null;
  void load();
});
document.addEventListener("visibilitychange", () => document.hidden || load());
close({ code: "loading", message: "Loading the recordings…", hint: "" });
void load();
