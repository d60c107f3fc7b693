/** The usage and the audit, which come from the database. */

import { byId, setText } from "../page/dom.ts";
import { formatBytes } from "../page/format.ts";
import { type Audit, get, type Usage, type UsageKey } from "./api.ts";
import { drawChart } from "./chart.ts";
import { filledFields } from "./limit-dialog.ts";
import { Table } from "./table.ts";

const AUDIT_ENTRIES = 100;

const usageTable = new Table(byId("usage-table"), ["Name", "Sent", "Received"], "Nothing was sent this month.");
const auditTable = new Table(
  byId("audit-table"),
  ["Time", "Node", "Event", "Reason", "Who", "Address", "Token", "Detail"],
  "No entry matches.",
);

function showMonth({ month, rows, sent, projected, monthly_budget: budget }: Usage): void {
  const [year, number] = month.split("-").map(Number);
  const days = new Date(Date.UTC(year, number, 0)).getUTCDate();
  const points: [number, number][] = [[0, 0]];
  let total = 0;
  for (const row of rows) {
    const day = Number(row.day?.slice(-2));
    points.push([(day - 1) / days, total]);
    total += row.sent;
    points.push([day / days, total]);
  }
  const text = `${formatBytes(sent)} sent. At this rate, ${formatBytes(projected ?? sent)} by the month's end.`;
  drawChart(byId("month-chart"), {
    points,
    limit: budget === null ? null : { name: "Budget", value: budget },
    format: (bytes) => formatBytes(Math.round(bytes)),
    ends: [`${month}-01`, `${month}-${days}`],
    description: text,
  });
  setText("month-text", text);
}

export async function loadReports(): Promise<void> {
  const by = (byId("usage-by") as HTMLSelectElement).value as UsageKey;
  const [daily, grouped, audit] = await Promise.all([
    get<Usage>("usage", { by: "day" }),
    get<Usage>("usage", { by }),
    get<Audit>("audit", { last: String(AUDIT_ENTRIES), ...filledFields(byId("audit-filter") as HTMLFormElement) }),
  ]);
  showMonth(daily);
  usageTable.show(
    grouped.rows
      .sort((a, b) => b.sent - a.sent)
      .map((row) => ({
        key: row[by] ?? "",
        cells: [row[by] || "(none)", formatBytes(row.sent), formatBytes(row.received)],
      })),
  );
  auditTable.show(
    audit.entries.reverse().map(({ time, node, event, reason, name, holder, address, token, detail }) => ({
      key: time + event,
      cells: [new Date(time).toLocaleString(), node, event, reason, name || holder, address, token, detail],
    })),
  );
}
