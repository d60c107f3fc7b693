/** The page that lists a group's nodes, served at BASE/g/GROUP. The page's URL is the link. */

import { type Link, parseLink } from "../link.ts";
import { problem } from "../problems.ts";
import type { Phase, Problem } from "../state.ts";
import { Card, type NodeInfo } from "./card.ts";
import { byId, setChildren, setText } from "./dom.ts";

const POLL_INTERVAL_MS = 3000;
const REQUEST_TIMEOUT_MS = 10_000;

/** Reused between listings, to preserve the keyboard focus. */
const cards = new Map<string, Card>();
let timer: ReturnType<typeof setTimeout> | undefined;

function showStatus(phase: Phase, status: string, advice: string): void {
  document.documentElement.dataset.phase = phase;
  setText("status", status);
  setText("advice", advice);
  byId("advice").hidden = !advice;
}

function showCard(link: Link, node: NodeInfo): Card {
  const card = cards.get(node.name) ?? new Card(node.name);
  cards.set(node.name, card);
  card.show(link, node);
  return card;
}

function showCards(shown: Card[]): void {
  setChildren(
    byId("nodes"),
    shown.map((card) => card.element),
  );
  for (const [name, card] of cards) {
    if (card.element.isConnected) continue;
    card.close();
    cards.delete(name);
  }
}

function fail({ message, hint }: Problem): void {
  showCards([]);
  showStatus("failed", message, hint);
}

async function load(): Promise<void> {
  clearTimeout(timer);
  const { link, problem: linkProblem } = parseLink(location.href, "g");
  if (!link) return fail(linkProblem);
  document.title = `${link.node} – framewire`;
  setText("node", link.node);
  try {
    const response = await fetch(`${link.base}/g/${encodeURIComponent(link.node)}/nodes`, {
      headers: { authorization: `Bearer ${encodeURIComponent(link.token)}` },
      cache: "no-store",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    if (response.status === 403) return fail((await response.json()) as Problem);
    const { nodes } = (await response.json()) as { nodes: NodeInfo[] };
    showCards(nodes.map((node) => showCard(link, node)));
    const advice = nodes.length ? "" : "A node appears here once it has connected with a link for this group.";
    showStatus("live", `${nodes.filter((node) => !node.problem).length} of ${nodes.length} can be watched.`, advice);
  } catch {
    for (const card of cards.values()) card.showUnknown();
    showStatus("reconnecting", `${problem("relay_unreachable").message} Trying again…`, "");
  }
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(load, POLL_INTERVAL_MS);
}

window.addEventListener("hashchange", load);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) void load();
});
void load();
