/** The constants of the update format, as `docs/protocol.md` gives them. */

import { type Bytes, Reader } from "../wire/bytes.ts";

export const FLAG_KEYFRAME = 1;
export const FLAG_NEW_STREAM = 2;

export const TILE = 64;
export const MAX_SIDE = 16_384;
export const MAX_AREA = 2 ** 26;
export const MAX_SLOTS = 8192;
export const MAX_MOVE_RECTS = 1024;
/** Of all the Strips in one update. */
export const MAX_STRIP_AREA = 2 ** 14;
export const MAX_WINDOW_BYTES = 8 * 2 ** 20;
/** How many times over one script may cover the picture's tiles. */
export const MAX_COVERAGE = 8;
/** A video frame exceeds its area by less than this. */
export const VIDEO_PADDING = 64;

export const Op = {
  fill: 1,
  pixels: 2,
  move: 3,
  save: 4,
  restore: 5,
  jpeg: 6,
  photo: 7,
  video: 8,
  columns: 9,
  strip: 10,
} as const;

/** Each is also the codec's bit in Watch. */
export const Codec = { h264: 1, vp8: 2, vp9: 4 } as const;
export type Codec = (typeof Codec)[keyof typeof Codec];

/** The other bits of `codecs` in Watch. */
export const Feature = {
  limitedRange: 8,
  columns: 16,
  fullChroma: 32,
  unfinishedUpdates: 64,
  halfSize: 128,
  strip: 256,
} as const;

export interface Rect {
  x: number;
  y: number;
  width: number;
  height: number;
}

export function emptyRect(): Rect {
  return { x: 0, y: 0, width: 0, height: 0 };
}

/** The cap on an update, and on its script, for a picture of `area` pixels. */
export function maxUpdateBytes(area: number): number {
  return 4 * area + 2 ** 20;
}

export function isKeyframe(update: Uint8Array): boolean {
  return update.length > 0 && (update[0] & FLAG_KEYFRAME) !== 0;
}

/** The area of the picture that a keyframe declares. The keyframe's first part is sufficient. */
export function keyframeArea(keyframe: Bytes): number {
  // The flags, then two sides of at most three bytes each.
  if (keyframe.length < 7) return 0;
  const header = new Reader(keyframe.subarray(1));
  return Math.min(header.uint() * header.uint(), MAX_AREA);
}

/** The flags of a Video. */
export const VIDEO_KEY = 1;
export const VIDEO_LIMITED = 2;
export const VIDEO_HALF_SIZE = 4;

/** The flags of Columns. */
export const COLUMNS_CLEAR = 1;
export const COLUMNS_PREDICT = 2;
