/** Gives the browser's own cursor the remote shape. It follows the mouse a frame sooner than anything drawn in a page. */

/** In CSS pixels. Near the edge of the window, browsers show the default cursor instead of a larger one. */
const MAX_SIZE = 32;
/** The window's borders, as a share of its width. */
const MAX_BORDER_SHARE = 0.03;

export interface CursorImage {
  readonly canvas: HTMLCanvasElement;
  readonly hotX: number;
  readonly hotY: number;
}

/**
 * Browsers do not apply the page's zoom to a cursor, and no API reports that zoom. In Chromium and Safari it shows as a
 * difference between the window's outer and inner width, and in Firefox only in the pixel ratio.
 */
function mayBeZoomed(): boolean {
  if ("mozInnerScreenX" in window && devicePixelRatio !== 1) return true;
  return Math.abs(outerWidth / innerWidth - 1) > MAX_BORDER_SHARE;
}

/** The CSS `cursor` for the image at `scale` CSS pixels per pixel, or null if the browser might show another size. */
export function nativeCursor({ canvas, hotX, hotY }: CursorImage, scale: number): string | null {
  if (Math.max(canvas.width, canvas.height) * scale > MAX_SIZE || mayBeZoomed()) return null;
  const ratio = devicePixelRatio;
  const scaled = document.createElement("canvas");
  scaled.width = Math.max(1, Math.round(canvas.width * scale * ratio));
  scaled.height = Math.max(1, Math.round(canvas.height * scale * ratio));
  const context = scaled.getContext("2d");
  if (!context) return null;
  context.imageSmoothingEnabled = !Number.isInteger(scale * ratio);
  context.drawImage(canvas, 0, 0, scaled.width, scaled.height);
  const url = `url(${scaled.toDataURL()})`;
  const image = ratio === 1 ? url : `image-set(${url} ${ratio}x)`;
  const cursor = `${image} ${Math.floor(hotX * scale)} ${Math.floor(hotY * scale)}, default`;
  return CSS.supports("cursor", cursor) ? cursor : null;
}
