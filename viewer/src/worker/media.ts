import zstdWasm from "@tootallnate/zstd-wasm/zstd.wasm";
import type { Codec } from "../codec/format.ts";
import type { LossyDecoders } from "../codec/lossy.ts";
import { decodeJpeg } from "./images.ts";
import type { Painter, PainterSet } from "./painter.ts";
import { VideoStream } from "./video.ts";
import { decodesFullRange, probeVideo } from "./video-config.ts";

/** The platform's decoders and painters. */
export interface Media {
  readonly zstd: WebAssembly.Module;
  readonly codecs: readonly Codec[];
  /** Whether full-range video is decoded correctly. */
  readonly fullRange: boolean;
  painter(pane: number): Painter;
  decoders(): LossyDecoders & { close(): void };
}

export async function loadMedia(painters: PainterSet): Promise<Media> {
  const [zstd, support] = await Promise.all([WebAssembly.compile(zstdWasm), probeVideo()]);
  const decoders = () => {
    const video = new VideoStream(support);
    return { jpeg: decodeJpeg, video: video.decode.bind(video), close: () => video.close() };
  };
  const painter = (pane: number) => painters.of(pane);
  return { zstd, codecs: [...support.keys()], fullRange: decodesFullRange(), painter, decoders };
}
