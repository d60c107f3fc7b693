import type { Monitor, Pane, Size } from "./state.ts";

/** Selects all monitors, unless a monitor has this name. */
export const ALL = "all";
export const ALL_ID = -1;
/** The relay's limit per viewer. */
const MAX_SHOWN_MONITORS = 64;
/** Sixteen 4K monitors. */
export const MAX_SHOWN_AREA = 2 ** 27;

export interface MonitorSelection {
  readonly shown: readonly Monitor[];
  /** The bounding box of `shown`. */
  readonly whole: Monitor | null;
  /** No monitor has the requested name, so the primary monitor is shown. */
  readonly isMissing: boolean;
}

/** An empty name selects the primary monitor. */
export function selectMonitors(monitors: readonly Monitor[], name: string): MonitorSelection {
  const normalized = name.trim().toLowerCase();
  const named =
    monitors.find((each) => each.name === name) ?? monitors.find((each) => each.name.toLowerCase() === normalized);
  if (!named && normalized === ALL && monitors.length > 1) {
    const shown = withinLimits(monitors);
    return { shown, whole: boundingBox(shown), isMissing: false };
  }
  const selected = named ?? monitors.find((each) => each.primary) ?? monitors.at(0) ?? null;
  return {
    shown: selected ? [selected] : [],
    whole: selected,
    isMissing: !named && normalized !== "" && normalized !== ALL,
  };
}

/** The leading monitors that fit the limits on count and area. The first is always included. */
function withinLimits(monitors: readonly Monitor[]): Monitor[] {
  const shown: Monitor[] = [];
  let area = 0;
  for (const monitor of monitors.slice(0, MAX_SHOWN_MONITORS)) {
    area += monitor.width * monitor.height;
    if (area > MAX_SHOWN_AREA && shown.length > 0) break;
    shown.push(monitor);
  }
  return shown;
}

function boundingBox(monitors: readonly Monitor[]): Monitor {
  const x = Math.min(...monitors.map((each) => each.x));
  const y = Math.min(...monitors.map((each) => each.y));
  const width = Math.max(...monitors.map((each) => each.x + each.width)) - x;
  const height = Math.max(...monitors.map((each) => each.y + each.height)) - y;
  return { id: ALL_ID, name: ALL, x, y, width, height, scale: 100, primary: false };
}

/** The picture's size for a single pane, or the size of `whole` for several. Null until a pane has a picture. */
export function combinedPictureSize(panes: readonly (Pane | null)[], whole: Monitor | null): Size | null {
  const pictures = panes.flatMap((pane) => (pane ? [pane.picture] : []));
  if (pictures.length <= 1) return pictures[0] ?? null;
  return whole && pictures.some(Boolean) ? { width: whole.width, height: whole.height } : null;
}

/** Assigns each shown monitor a slot. A monitor keeps its slot, and new monitors take the first free ones. */
export function assignSlots(before: readonly (number | undefined)[], shown: readonly Monitor[]): (Monitor | null)[] {
  const unassigned = shown.filter((monitor) => !before.includes(monitor.id));
  const slots: (Monitor | null)[] = [];
  for (const id of before) slots.push(shown.find((monitor) => monitor.id === id) ?? unassigned.shift() ?? null);
  return [...slots, ...unassigned];
}
