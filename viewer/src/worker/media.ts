import type { Codec } from "../codec/format.ts";
import type { LossyDecoders } from "../codec/lossy.ts";
import { loadZstd } from "../codec/zstd.ts";
import { decodeJpeg } from "./images.ts";
import type { Painter, Painters } from "./painter.ts";
import { VideoStream } from "./video.ts";
import { decodesFullRange, probeVideo } from "./video-config.ts";

/** What it takes to turn updates into a picture on this platform. */
export interface Media {
  readonly zstd: WebAssembly.Module;
  readonly codecs: readonly Codec[];
  /** Whether video in full range comes out right. */
  readonly fullRange: boolean;
  painter(pane: number): Painter;
  decoders(): LossyDecoders & { close(): void };
}

export async function loadMedia(painters: Painters): Promise<Media> {
  const [zstd, support] = await Promise.all([loadZstd(), probeVideo()]);
  const decoders = () => {
    const video = new VideoStream(support);
    return { jpeg: decodeJpeg, video: video.decode.bind(video), close: () => video.close() };
  };
  const painter = (pane: number) => painters.of(pane);
  return { zstd, codecs: [...support.keys()], fullRange: decodesFullRange(), painter, decoders };
}
