import decodeInScript from "jpeg-js/lib/decoder.js";
import type { Pixels } from "../codec/picture.ts";
import type { Bytes } from "../wire/bytes.ts";

let scratch: OffscreenCanvasRenderingContext2D | null = null;

const PROBE_SIDE = 64;
let isFaithful: boolean | undefined;

/** Against fingerprinting, Firefox may return noise in place of a canvas's pixels, and Brave alters a few. */
export function isCanvasFaithful(): boolean {
  if (isFaithful === undefined) {
    const probe = new ImageData(PROBE_SIDE, PROBE_SIDE);
    probe.data.set(probe.data.map((_, index) => (index % 4 === 3 ? 255 : index % 251)));
    const context = new OffscreenCanvas(PROBE_SIDE, PROBE_SIDE).getContext("2d", { willReadFrequently: true });
    context?.putImageData(probe, 0, 0);
    const read = context?.getImageData(0, 0, PROBE_SIDE, PROBE_SIDE).data;
    isFaithful = read?.every((byte, index) => byte === probe.data[index]) === true;
  }
  return isFaithful;
}

/** Reads an image's pixels through a software canvas. */
export function readPixels(image: CanvasImageSource, width: number, height: number): Pixels {
  if (!isCanvasFaithful()) throw new Error("this browser hides a canvas's pixels");
  scratch ??= new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!scratch) throw new Error("the canvas has no 2D context");
  const { canvas } = scratch;
  if (canvas.width < width) canvas.width = width;
  if (canvas.height < height) canvas.height = height;
  scratch.drawImage(image, 0, 0, width, height);
  return { width, height, words: new Int32Array(scratch.getImageData(0, 0, width, height).data.buffer) };
}

export async function decodeJpeg(data: Bytes): Promise<Pixels> {
  if (!isCanvasFaithful()) {
    const { width, height, data: rgba } = decodeInScript(data, { useTArray: true });
    return { width, height, words: new Int32Array(rgba.buffer) };
  }
  // A Blob goes through another process, which for each of an update's many JPEGs takes longer than decoding it.
  if (typeof ImageDecoder !== "undefined") {
    const decoder = new ImageDecoder({ data, type: "image/jpeg", colorSpaceConversion: "none" });
    let frame: VideoFrame | undefined;
    try {
      frame = (await decoder.decode()).image;
      return readPixels(frame, frame.displayWidth, frame.displayHeight);
    } finally {
      frame?.close();
      decoder.close();
    }
  }
  const bitmap = await createImageBitmap(new Blob([data], { type: "image/jpeg" }), { colorSpaceConversion: "none" });
  try {
    return readPixels(bitmap, bitmap.width, bitmap.height);
  } finally {
    bitmap.close();
  }
}
