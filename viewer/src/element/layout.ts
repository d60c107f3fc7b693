import type { Input } from "../control.ts";
import type { Monitor, Size, ViewState } from "../state.ts";

/** `fit` shrinks to fit, `fill` also enlarges, and `actual` gives each of the monitor's pixels one device pixel. */
export type Scaling = "fit" | "fill" | "actual";

/** In whole device pixels. */
export interface Box extends Size {
  readonly left: number;
  readonly top: number;
}

/** `fill` leaves up to this many device pixels empty rather than blur the picture to cover them. */
const SLACK = 64;

/** Places `content` on a stage measured in device pixels. `ratio` is device pixels to a CSS pixel. */
export function place(content: Size, stage: Size, ratio: number, scaling: Scaling): Box {
  const fitting = Math.min(stage.width / content.width, stage.height / content.height);
  let scale = scaling === "actual" ? 1 : Math.min(fitting, ratio);
  if (scaling === "fill") {
    const whole = Math.floor(fitting);
    const spare = { width: stage.width - whole * content.width, height: stage.height - whole * content.height };
    if (whole >= 1 && Math.max(spare.width, spare.height) <= SLACK) {
      return { left: 0, top: 0, width: whole * content.width, height: whole * content.height };
    }
    scale = whole >= 1 && Math.min(spare.width, spare.height) <= SLACK ? whole : fitting;
  }
  const width = Math.max(1, Math.round(content.width * scale));
  const height = Math.max(1, Math.round(content.height * scale));
  const centred = (spare: number) => Math.max(0, Math.floor(spare / 2));
  return { left: centred(stage.width - width), top: centred(stage.height - height), width, height };
}

/**
 * The size to lay a picture out by. One that a preset has shrunk takes its monitor's, so that it stays in place when
 * the preset changes. One of another shape is from before a resize, and keeps its own.
 */
export function contentSize(picture: Size, monitor: Size | null): Size {
  if (!monitor || monitor.width <= picture.width) return picture;
  const expectedHeight = (monitor.height * picture.width) / monitor.width;
  return Math.abs(expectedHeight - picture.height) <= 2 ? monitor : picture;
}

/** A monitor's part of the `box` that shows `whole`. Edges are rounded, so that neighbours leave no seam. */
export function placeWithin(monitor: Monitor, whole: Monitor, box: Size): Box {
  const across = (x: number) => Math.round(((x - whole.x) * box.width) / whole.width);
  const down = (y: number) => Math.round(((y - whole.y) * box.height) / whole.height);
  const [left, top] = [across(monitor.x), down(monitor.y)];
  return { left, top, width: across(monitor.x + monitor.width) - left, height: down(monitor.y + monitor.height) - top };
}

/** Whether each pixel of the picture covers whole device pixels, so that smoothing could only blur it. */
export function isCrisp(picture: Size, box: Size): boolean {
  return box.width % picture.width === 0 && box.height % picture.height === 0;
}

/** The move to a point given as shares of the picture's sides, held to its edges. Empty between monitors. */
export function moveTo(
  across: number,
  down: number,
  { monitor: whole, panes }: Pick<ViewState, "monitor" | "panes">,
): Input[] {
  if (!whole) return [];
  const along = (share: number, length: number) => Math.max(0, Math.min(length - 1, Math.floor(share * length + 1e-6)));
  for (const { monitor } of panes.flatMap((pane) => pane ?? [])) {
    const x = whole.x + along(across, whole.width) - monitor.x;
    const y = whole.y + along(down, whole.height) - monitor.y;
    if (x >= 0 && y >= 0 && x < monitor.width && y < monitor.height)
      return [{ type: "move", monitor: monitor.id, x, y }];
  }
  return [];
}
