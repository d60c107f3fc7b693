import { withOption } from "../link.ts";
import { byId } from "../page/dom.ts";
import { clock, volume } from "../page/words.ts";
import type { Listed } from "./archive.ts";

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** Kept from one listing to the next, so that the keyboard's focus stays. */
let items = new Map<string, HTMLLIElement>();

export function startOf({ started }: Listed, position = 0): string {
  return DATE.format(started + position);
}

function item(recording: Listed, isOpen: boolean): HTMLLIElement {
  const { id, label, duration, bytes, finished, growing } = recording;
  const row = items.get(id) ?? document.createElement("li");
  const anchor = row.querySelector("a") ?? row.appendChild(document.createElement("a"));
  anchor.href = withOption(withOption(location.hash, "at", ""), "recording", id);
  anchor.ariaCurrent = isOpen ? "true" : null;
  const state = growing ? "recording" : finished ? "" : "cut off";
  const facts = [label && startOf(recording), clock(duration), volume(bytes), state];
  if (!anchor.firstChild) anchor.append(document.createElement("strong"), document.createElement("small"));
  [label || startOf(recording), facts.filter(Boolean).join(" · ")].forEach((text, place) => {
    if (anchor.children[place].textContent !== text) anchor.children[place].textContent = text;
  });
  return row;
}

/** The latest first. */
export function showList(recordings: readonly Listed[], open: string): void {
  items = new Map(recordings.toReversed().map((recording) => [recording.id, item(recording, recording.id === open)]));
  const [rows, list] = [[...items.values()], byId("recordings")];
  const isSame = rows.length === list.children.length && rows.every((row, place) => row === list.children[place]);
  if (!isSame) list.replaceChildren(...rows);
  byId("shelf").hidden = rows.length === 0;
}
