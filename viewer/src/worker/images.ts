import type { Pixels } from "../codec/picture.ts";
import type { Bytes } from "../wire/bytes.ts";

let scratch: OffscreenCanvasRenderingContext2D | null = null;

/** Reads an image's pixels through a software canvas. */
export function readPixels(image: CanvasImageSource, width: number, height: number): Pixels {
  scratch ??= new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!scratch) throw new Error("the canvas has no 2D context");
  const { canvas } = scratch;
  if (canvas.width < width) canvas.width = width;
  if (canvas.height < height) canvas.height = height;
  scratch.drawImage(image, 0, 0, width, height);
  return { width, height, words: new Int32Array(scratch.getImageData(0, 0, width, height).data.buffer) };
}

export async function decodeJpeg(data: Bytes): Promise<Pixels> {
  const bitmap = await createImageBitmap(new Blob([data], { type: "image/jpeg" }), { colorSpaceConversion: "none" });
  try {
    return readPixels(bitmap, bitmap.width, bitmap.height);
  } finally {
    bitmap.close();
  }
}
