/** The operator's page, served at BASE/o/relay. The page's URL is the link. */

import { byId, setText } from "../page/dom.ts";
import { formatBandwidth, formatDuration } from "../page/format.ts";
import { ApiError, type Client, get, type NodeStatus, post, type RelayStatus, type Status } from "./api.ts";
import { drawChart } from "./chart.ts";
import { askForLimit } from "./limit-dialog.ts";
import { closePreview, closePreviews, hasPreview, openPreview } from "./previews.ts";
import { loadReports } from "./reports.ts";
import { type Actions, type Row, setActions, Table } from "./table.ts";

const STATUS_INTERVAL_MS = 2000;
const REPORT_INTERVAL_MS = 30_000;
const CHART_SPAN_MS = 5 * 60_000;

const relays = new Table(byId("relay-table"), ["Relay", "Peer URL", "Nodes", "Viewers", "Peers", "State"], "");
const nodes = new Table(
  byId("node-table"),
  ["Node", "Group", "State", "Relay", "Viewers", "To viewers", "Limit", "Actions"],
  "No node has connected yet.",
);
const viewers = new Table(
  byId("viewer-table"),
  ["Viewer of", "Holder", "Preset", "Rate", "Delay", "Over", "From", "Relay", "Token", "Actions"],
  "Nobody is watching.",
);
/** Each is a time and a rate. */
let rates: [number, number][] = [];
let timer: ReturnType<typeof setTimeout> | undefined;
let reportsDueAt = 0;
/** Why the last action failed, and the reports, if they did. */
const problems = { action: "", reports: "" };

const formatRate = (bits: number) => formatBandwidth(bits / 8);

function showAdvice(...sentences: (string | null)[]): void {
  const text = sentences.filter(Boolean).join(" ");
  setText("advice", text);
  byId("advice").hidden = !text;
}

function refreshAll(): void {
  reportsDueAt = 0;
  void refresh();
}

async function act(action: Promise<unknown>): Promise<void> {
  problems.action = await action.then(
    () => "",
    (error: Error) => error.message,
  );
  refreshAll();
}

function revoke({ token }: Client, consequence: string): void {
  if (confirm(`Revoke the token ${token}? ${consequence}`)) void act(post("revoke", { token }));
}

function relayRow({ url, peer_url, nodes, viewers, peers, has_database, is_draining }: RelayStatus): Row {
  let state = has_database ? "ready" : "no database";
  if (is_draining) state = "draining";
  return { key: peer_url, cells: [url, peer_url, nodes, viewers, peers, state] };
}

function nodeRow(status: NodeStatus, isAllPaused: boolean): Row {
  const { name, group, problem, relay, viewers, bandwidth, highest_preset, connection } = status;
  const isPaused = status.paused;
  const actions: Actions = {};
  if (hasPreview(name)) actions.Hide = () => void act(Promise.resolve(closePreview(name)));
  else if (connection) actions.Preview = () => void act(openPreview(name));
  actions["Limit…"] = () => askForLimit(`the viewers of ${name}`, { node: name }, refreshAll);
  if (!isAllPaused)
    actions[isPaused ? "Resume" : "Pause"] = () => void act(post("pause", { node: name, resume: isPaused }));
  if (connection)
    actions["Revoke…"] = () => revoke(connection, `That cuts off ${name}, and every link that it printed.`);
  const rate = formatRate(viewers.reduce((sum, viewer) => sum + viewer.rate, 0));
  const limit = bandwidth === null ? highest_preset : `${highest_preset}, ${formatRate(bandwidth)}`;
  return { key: name, cells: [name, group, problem?.message ?? "Live", relay, viewers.length, rate, limit], actions };
}

function viewerRow(node: string, viewer: Client): Row {
  const { holder, preset, rate, delay_ms, transport, address, relay, token } = viewer;
  return {
    key: `${node} ${token}`,
    cells: [node, holder, preset, formatRate(rate), formatDuration(delay_ms), transport, address, relay, token],
    actions: {
      "Limit…": () => askForLimit(`the token ${token}`, { token }, refreshAll),
      "Revoke…": () => revoke(viewer, "That cuts off everyone who uses it."),
    },
  };
}

function showBandwidth({ rate, bandwidth }: Status): void {
  const now = performance.now();
  rates = [...rates.filter(([time]) => now - time < CHART_SPAN_MS), [now, rate]];
  drawChart(byId("rate-chart"), {
    points: rates.map(([time, value]) => [1 - (now - time) / CHART_SPAN_MS, value]),
    limit: bandwidth === null ? null : { name: "Cap", value: bandwidth },
    format: formatRate,
    ends: ["5 minutes ago", "now"],
    description: `${formatRate(rate)} to all viewers`,
  });
}

function showStatus(status: Status): void {
  const { paused } = status;
  const viewerRows = status.nodes.flatMap(({ name, viewers }) => viewers.map((viewer) => viewerRow(name, viewer)));
  const connected = status.nodes.filter((node) => node.connection).length;
  const totals = `Nodes: ${connected}. Viewers: ${viewerRows.length}, taking ${formatRate(status.rate)}.`;
  setText("status", paused ? `Paused. ${totals}` : totals);
  showBandwidth(status);
  setActions(byId("relay-actions"), {
    "Limit…": () => askForLimit("all viewers together", {}, refreshAll),
    [paused ? "Resume all" : "Pause all…"]: () => {
      if (paused || confirm("Stop the picture of every node?")) void act(post("pause", { resume: paused }));
    },
  });
  byId("relays-section").hidden = status.relays.length === 0;
  relays.show(status.relays.map(relayRow));
  nodes.show(status.nodes.map((node) => nodeRow(node, paused)));
  viewers.show(viewerRows);
  showAdvice(problems.action, status.warning, ...status.warnings, problems.reports);
}

async function refresh(): Promise<void> {
  clearTimeout(timer);
  try {
    showStatus(await get<Status>("status"));
    document.documentElement.dataset.phase = "live";
    byId("operator").hidden = false;
    if (performance.now() >= reportsDueAt) {
      reportsDueAt = performance.now() + REPORT_INTERVAL_MS;
      loadReports().then(
        () => (problems.reports = ""),
        (error: Error) => (problems.reports = `The usage and the audit are not current. ${error.message}`),
      );
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const isFinal = error.problem.code.startsWith("token_");
    document.documentElement.dataset.phase = isFinal ? "failed" : "reconnecting";
    setText("status", isFinal ? error.problem.message : `${error.problem.message} Trying again…`);
    showAdvice(isFinal ? "Get a new link with `framewire-relay token --role operator`." : error.problem.hint);
    if (isFinal) {
      byId("operator").hidden = true;
      return closePreviews();
    }
  }
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, STATUS_INTERVAL_MS);
}

byId("usage-by").addEventListener("change", refreshAll);
byId("audit-filter").addEventListener("submit", (event) => {
  event.preventDefault();
  refreshAll();
});
window.addEventListener("hashchange", refreshAll);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) void refresh();
});
void refresh();
