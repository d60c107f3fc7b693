/** The list of an agent's actions and commands, beside the picture. */

import { byId, create } from "../page/dom.ts";
import { escapeHidden, formatTime } from "../page/format.ts";
import { COMMANDS } from "../wire/agent.ts";
import type { Outline } from "./api.ts";
import type { RecordingElement } from "./element.ts";

type Mark = Outline["marks"][number];

/** Returns the function that shows a recording's marks. One that is still growing keeps its rows, and their focus. */
export function setUpActions(player: RecordingElement): (marks: readonly Mark[], isNew: boolean) => void {
  const list = byId("actions");
  let shown: readonly Mark[] = [];
  let current: HTMLElement | null = null;

  function row({ at, channel, text }: Mark): HTMLElement {
    const button = create("button", { type: "button", onclick: () => player.seek(at) });
    button.append(
      create("small", { textContent: formatTime(at) }),
      create(channel === COMMANDS ? "code" : "span", { textContent: escapeHidden(text) }),
    );
    const item = create("li");
    item.append(button);
    return item;
  }

  function markCurrent(): void {
    const index = shown.findLastIndex(({ at }) => at <= player.position);
    const button = list.children[index]?.querySelector("button") ?? null;
    if (button === current) return;
    current?.removeAttribute("aria-current");
    current = button;
    button?.setAttribute("aria-current", "true");
    // The list must not move under the pointer.
    if (!list.matches(":hover")) button?.scrollIntoView({ block: "nearest" });
  }

  player.addEventListener("statechange", markCurrent);
  return (marks, isNew) => {
    if (isNew) list.replaceChildren();
    list.append(...marks.slice(list.children.length).map(row));
    shown = marks;
    byId("actions-pane").hidden = marks.length === 0;
    markCurrent();
  };
}
