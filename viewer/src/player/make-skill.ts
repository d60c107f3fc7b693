/** Leads from an agent's recorded run to the review of the demonstration that the node has kept of it. */

import { type Link, optionOf, pageUrl } from "../link.ts";
import { byId, setText } from "../page/dom.ts";
import { RUNS } from "../wire/teach.ts";
import type { Outline } from "./api.ts";
import type { RecordingElement } from "./element.ts";

function obstacle(link: Link, hasRun: boolean): string {
  if (!hasRun)
    return "No steps were kept of this run. That takes a node with --allow teach, and an agent that gives input.";
  if (optionOf(location.hash, "live") === "no")
    return "Skills are made on the node. Open its recordings with its control link.";
  if (link.role !== "controller" || !link.scopes.includes("teach")) {
    return "This link cannot make skills. Open the recordings with the control link.";
  }
  return "";
}

/** Returns the function that takes a recording's outline. */
export function setUpMakeSkill(player: RecordingElement): (link: Link, outline: Outline) => void {
  const button = byId("make-skill");
  return (link, { marks, turns }) => {
    button.hidden = !turns.some(({ role }) => role === "agent");
    button.onclick = () => {
      const runs = marks.filter(({ channel }) => channel === RUNS);
      const run = runs.findLast(({ at }) => at <= player.position) ?? runs.at(0);
      const reason = obstacle(link, run !== undefined);
      setText("make-skill-note", reason);
      if (run && !reason)
        location.href = `${pageUrl(link, "n", link.node, location.hash)}&review=${encodeURIComponent(run.text)}`;
    };
  };
}
