import { withOption } from "../link.ts";
import { byId, setChildren } from "../page/dom.ts";
import { formatBytes, formatTime } from "../page/format.ts";
import type { RecordingInfo } from "./api.ts";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Reused between listings, to preserve the keyboard focus. */
let items = new Map<string, HTMLLIElement>();

export function formatStart({ started }: RecordingInfo, position = 0): string {
  return DATE.format(started + position);
}

function item(recording: RecordingInfo, isOpen: boolean): HTMLLIElement {
  const { id, label, duration, bytes, finished, growing } = recording;
  const row = items.get(id) ?? document.createElement("li");
  const anchor = row.querySelector("a") ?? row.appendChild(document.createElement("a"));
  anchor.href = withOption(withOption(location.hash, "at", ""), "recording", id);
  anchor.ariaCurrent = isOpen ? "true" : null;
  const state = growing ? "recording" : finished ? "" : "cut off";
  const details = [label && formatStart(recording), formatTime(duration), formatBytes(bytes), state];
  if (!anchor.firstChild) anchor.append(document.createElement("strong"), document.createElement("small"));
  const lines = [label || formatStart(recording), details.filter(Boolean).join(" · ")];
  for (const [index, text] of lines.entries()) {
    if (anchor.children[index].textContent !== text) anchor.children[index].textContent = text;
  }
  return row;
}

/** Shows the newest recording first. */
export function showList(recordings: readonly RecordingInfo[], open: string): void {
  items = new Map(recordings.toReversed().map((recording) => [recording.id, item(recording, recording.id === open)]));
  const rows = [...items.values()];
  setChildren(byId("recordings"), rows);
  byId("shelf").hidden = rows.length === 0;
}
