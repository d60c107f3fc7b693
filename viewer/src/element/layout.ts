import type { Input } from "../control.ts";
import type { Monitor, Size, ViewState } from "../state.ts";

/** `fit` shrinks to fit, `fill` also enlarges, and `actual` gives each of the monitor's pixels one device pixel. */
export type Scaling = "fit" | "fill" | "actual";

/** In whole device pixels. */
export interface Box extends Size {
  readonly left: number;
  readonly top: number;
}

/** A place in the picture, as fractions of its width and height. */
export interface Fraction {
  readonly x: number;
  readonly y: number;
}

export const clamp = (value: number, min: number, max: number) => Math.max(min, Math.min(max, value));

export const isInside = ({ x, y }: Fraction) => x >= 0 && y >= 0 && x < 1 && y < 1;

/** `fill` leaves up to this many device pixels empty rather than blur the picture to cover them. */
const MAX_UNFILLED_PIXELS = 64;

/** Places `content` in a viewport measured in device pixels. `ratio` is device pixels per CSS pixel. */
export function place(content: Size, viewport: Size, ratio: number, scaling: Scaling): Box {
  const fitScale = Math.min(viewport.width / content.width, viewport.height / content.height);
  let scale = scaling === "actual" ? 1 : Math.min(fitScale, ratio);
  if (scaling === "fill") {
    const whole = Math.floor(fitScale);
    const spare = { width: viewport.width - whole * content.width, height: viewport.height - whole * content.height };
    if (whole >= 1 && Math.max(spare.width, spare.height) <= MAX_UNFILLED_PIXELS) {
      return { left: 0, top: 0, width: whole * content.width, height: whole * content.height };
    }
    scale = whole >= 1 && Math.min(spare.width, spare.height) <= MAX_UNFILLED_PIXELS ? whole : fitScale;
  }
  return centre(content, scale, viewport);
}

/** Scales `content`, and centres it along each side on which it is smaller than the viewport. */
export function centre(content: Size, scale: number, viewport: Size): Box {
  const width = Math.max(1, Math.round(content.width * scale));
  const height = Math.max(1, Math.round(content.height * scale));
  const centred = (spare: number) => Math.max(0, Math.floor(spare / 2));
  return { left: centred(viewport.width - width), top: centred(viewport.height - height), width, height };
}

/**
 * The size to lay a picture out at. A picture downscaled by a preset takes its monitor's size, so that it stays in
 * place when the preset changes. A picture of another aspect ratio predates a resize, and keeps its own size.
 */
export function contentSize(picture: Size, monitor: Size | null): Size {
  if (!monitor || monitor.width <= picture.width) return picture;
  const expectedHeight = (monitor.height * picture.width) / monitor.width;
  return Math.abs(expectedHeight - picture.height) <= 2 ? monitor : picture;
}

/** A monitor's part of the `box` that shows `whole`. Edges are rounded, so that neighbours leave no seam. */
export function placeWithin(monitor: Monitor, whole: Monitor, box: Size): Box {
  const horizontal = (x: number) => Math.round(((x - whole.x) * box.width) / whole.width);
  const down = (y: number) => Math.round(((y - whole.y) * box.height) / whole.height);
  const left = horizontal(monitor.x);
  const top = down(monitor.y);
  return {
    left,
    top,
    width: horizontal(monitor.x + monitor.width) - left,
    height: down(monitor.y + monitor.height) - top,
  };
}

/** Whether each pixel of the picture covers whole device pixels, so that smoothing could only blur it. */
export function isCrisp(picture: Size, box: Size): boolean {
  return box.width % picture.width === 0 && box.height % picture.height === 0;
}

/** The move to a point given as fractions of the picture's size, clamped to its edges. Empty between monitors. */
export function moveTo(
  horizontal: number,
  down: number,
  { monitor: whole, panes }: Pick<ViewState, "monitor" | "panes">,
): Input[] {
  if (!whole) return [];
  const along = (share: number, length: number) => Math.max(0, Math.min(length - 1, Math.floor(share * length + 1e-6)));
  for (const { monitor } of panes.flatMap((pane) => pane ?? [])) {
    const x = whole.x + along(horizontal, whole.width) - monitor.x;
    const y = whole.y + along(down, whole.height) - monitor.y;
    if (x >= 0 && y >= 0 && x < monitor.width && y < monitor.height)
      return [{ type: "move", monitor: monitor.id, x, y }];
  }
  return [];
}
