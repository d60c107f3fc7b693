/** A position in a recording, as a link gives it and as a tab keeps it through a reload. */

import { withOption } from "../link.ts";
import { loadTabSetting, nodeKey, saveTabSetting } from "../page/storage.ts";

export interface Position {
  readonly id: string;
  /** In milliseconds. */
  readonly at: number;
}

const UNITS = /^(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?$/;

/** Reads `74`, `74.5`, `1:14`, `0:01:14` or `1m14s` as milliseconds. Anything else is the start. */
export function parseTime(text: string): number {
  const compact = text.replaceAll(" ", "").replace(",", ".");
  const parts = UNITS.exec(compact)?.slice(1) ?? compact.split(":");
  const seconds = parts.reduce((sum, part) => 60 * sum + Number(part ?? 0), 0);
  return parts.length <= 3 && seconds > 0 ? Math.round(1000 * seconds) : 0;
}

/** An empty `monitor` is left out. */
export function hashAt(hash: string, { id, at }: Position, monitor: string): string {
  const options = { monitor, recording: id, at: String(Math.round(at) / 1000) };
  return Object.entries(options).reduce((result, [key, value]) => withOption(result, key, value), hash);
}

export function savePosition(position: Position | null): void {
  saveTabSetting(nodeKey("position"), JSON.stringify(position));
}

/** Null for a link that was opened afresh, which starts where it says. */
export function loadPosition(): Position | null {
  const [navigation] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  if (navigation?.type !== "reload" && navigation?.type !== "back_forward") return null;
  return JSON.parse(loadTabSetting(nodeKey("position")) ?? "null") as Position | null;
}
