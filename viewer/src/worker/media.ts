import zstdWasm from "@tootallnate/zstd-wasm/zstd.wasm";
import { Feature } from "../codec/format.ts";
import type { LossyDecoders } from "../codec/lossy.ts";
import { decodeJpeg } from "./images.ts";
import type { Painter, PainterSet } from "./painter.ts";
import { VideoStream } from "./video.ts";
import { decodesFullChroma, decodesFullRange, probeVideo } from "./video-config.ts";

/** The platform's decoders and painters. */
export interface Media {
  readonly zstd: WebAssembly.Module;
  /** The video that the decoders take, as bits of `codecs` in Watch. */
  readonly codecs: number;
  painter(pane: number): Painter;
  decoders(): LossyDecoders & { close(): void };
}

export async function loadMedia(painters: PainterSet): Promise<Media> {
  const [zstd, support] = await Promise.all([WebAssembly.compile(zstdWasm), probeVideo()]);
  const range = decodesFullRange() ? 0 : Feature.limitedRange;
  const chroma = (await decodesFullChroma(support)) ? Feature.fullChroma : 0;
  const decoders = () => {
    const video = new VideoStream(support);
    return { jpeg: decodeJpeg, video: video.decode.bind(video), close: () => video.close() };
  };
  const painter = (pane: number) => painters.of(pane);
  const codecs = [...support.keys()].reduce((all, codec) => all | codec, range | chroma | Feature.halfSize);
  return { zstd, codecs, painter, decoders };
}
