import type { Monitor, Pane, Size } from "./state.ts";

/** Unless a monitor has that name, it stands for all of them. */
export const ALL = "all";
export const ALL_ID = -1;
/** As many as a relay lets one viewer watch. */
const MOST_SHOWN = 64;
/** Sixteen monitors of 4K. */
export const MAX_SHOWN_AREA = 2 ** 27;

export interface Choice {
  readonly shown: readonly Monitor[];
  /** What they are together. */
  readonly whole: Monitor | null;
  /** The name is none of the node's, so the main monitor stands in. */
  readonly isMissing: boolean;
}

/** An empty name means the main one. */
export function choose(monitors: readonly Monitor[], name: string): Choice {
  const plain = name.trim().toLowerCase();
  const named =
    monitors.find((each) => each.name === name) ?? monitors.find((each) => each.name.toLowerCase() === plain);
  if (!named && plain === ALL && monitors.length > 1) {
    let area = 0;
    const shown = monitors.slice(0, MOST_SHOWN).filter(({ width, height }, index) => {
      area += width * height;
      return area <= MAX_SHOWN_AREA || index === 0;
    });
    return { shown, whole: around(shown), isMissing: false };
  }
  const one = named ?? monitors.find((each) => each.primary) ?? monitors.at(0) ?? null;
  return { shown: one ? [one] : [], whole: one, isMissing: !named && plain !== "" && plain !== ALL };
}

function around(monitors: readonly Monitor[]): Monitor {
  const x = Math.min(...monitors.map((each) => each.x));
  const y = Math.min(...monitors.map((each) => each.y));
  const width = Math.max(...monitors.map((each) => each.x + each.width)) - x;
  const height = Math.max(...monitors.map((each) => each.y + each.height)) - y;
  return { id: ALL_ID, name: ALL, x, y, width, height, scale: 100, primary: false };
}

/** The size of the one pane's picture, or of `whole` for several. It is null until one has a picture. */
export function wholePicture(panes: readonly (Pane | null)[], whole: Monitor | null): Size | null {
  const pictures = panes.flatMap((pane) => (pane ? [pane.picture] : []));
  if (pictures.length <= 1) return pictures[0] ?? null;
  return whole && pictures.some(Boolean) ? { width: whole.width, height: whole.height } : null;
}

/** Gives each of `shown` a place. One that has a place keeps it, and the others take the first that are free. */
export function assignSeats(before: readonly (number | undefined)[], shown: readonly Monitor[]): (Monitor | null)[] {
  const waiting = shown.filter((monitor) => !before.includes(monitor.id));
  const seats = before.map((id) => shown.find((monitor) => monitor.id === id) ?? waiting.shift() ?? null);
  return [...seats, ...waiting];
}
