/** The page that lists a group's nodes, served at BASE/g/GROUP. The page's URL is the link. */

import { type Link, parseLink } from "../link.ts";
import { problem } from "../problems.ts";
import type { Phase, Problem } from "../state.ts";
import { byId, setText } from "./dom.ts";
import { formatAge } from "./format.ts";

const POLL_INTERVAL_MS = 3000;
const REQUEST_TIMEOUT_MS = 10_000;

interface NodeInfo {
  readonly name: string;
  readonly seen_seconds_ago: number | null;
  readonly viewers: number;
  readonly problem: Problem | null;
}

/** Reused between listings, to preserve the keyboard focus. */
const cards = new Map<string, HTMLLIElement>();
let timer: ReturnType<typeof setTimeout> | undefined;

function showStatus(phase: Phase, status: string, advice: string): void {
  document.documentElement.dataset.phase = phase;
  setText("status", status);
  setText("advice", advice);
  byId("advice").hidden = !advice;
}

function card(link: Link, node: NodeInfo): HTMLLIElement {
  const item = cards.get(node.name) ?? document.createElement("li");
  const anchor = item.querySelector("a") ?? item.appendChild(document.createElement("a"));
  anchor.href = `${link.base}/n/${encodeURIComponent(node.name)}${location.hash}`;
  anchor.classList.toggle("live", !node.problem);
  const seconds = node.seen_seconds_ago;
  const watching = node.viewers === 1 ? "1 viewer" : `${node.viewers} viewers`;
  const lines = [
    ["strong", node.name],
    ["span", node.problem?.message ?? "Live"],
    ["small", !node.problem || seconds === null ? watching : `Last seen ${formatAge(seconds)}`],
  ] as const;
  if (!anchor.firstChild) anchor.append(...lines.map(([tag]) => document.createElement(tag)));
  for (const [index, [, text]] of lines.entries()) {
    if (anchor.children[index].textContent !== text) anchor.children[index].textContent = text;
  }
  cards.set(node.name, item);
  return item;
}

function showCards(items: HTMLLIElement[]): void {
  const shown = byId("nodes");
  const isSame = items.length === shown.children.length && items.every((item, index) => item === shown.children[index]);
  if (!isSame) shown.replaceChildren(...items);
  for (const [name, item] of cards) if (!item.isConnected) cards.delete(name);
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
    showCards(nodes.map((node) => card(link, node)));
    const advice = nodes.length ? "" : "A node appears here once it has connected with a link for this group.";
    showStatus("live", `${nodes.filter((node) => !node.problem).length} of ${nodes.length} can be watched.`, advice);
  } catch {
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
