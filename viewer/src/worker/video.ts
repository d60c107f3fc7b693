import type { Codec } from "../codec/format.ts";
import { frameFitsArea, type VideoChunk, type VideoTarget } from "../codec/lossy.ts";
import type { Pixels } from "../codec/picture.ts";
import { FormatError } from "../wire/bytes.ts";
import { readPixels } from "./images.ts";
import { type VideoSupport, videoConfig } from "./video-config.ts";

/** A decoder that buffers a frame would stall forever, because the next frame waits for this frame's ack. */
const FRAME_TIMEOUT_MS = 1000;
/** The first frame also pays for starting the decoder, which can mean starting a process. */
const FIRST_FRAME_TIMEOUT_MS = 2000;

/** The browser failed to decode a codec that it claimed to support. */
export class CodecError extends Error {
  override name = "CodecError";

  constructor(
    readonly codec: Codec,
    cause: unknown,
  ) {
    super(`the video decoder failed (${cause instanceof Error ? cause.message : cause})`);
  }
}

/** Decodes a lane's video with WebCodecs, one frame at a time. */
export class VideoStream {
  private decoder: VideoDecoder | null = null;
  private configured = "";
  private pending: { resolve(frame: VideoFrame): void; reject(error: unknown): void } | null = null;
  private words = new Int32Array();
  private timestamp = 0;

  constructor(private readonly support: VideoSupport) {}

  async decode(chunk: VideoChunk, target?: VideoTarget): Promise<Pixels | null> {
    // Browsers reclaim idle decoders. That is not a failure of the codec.
    if (!chunk.key && this.decoder?.state !== "configured") throw new Error("the video decoder was closed");
    let frame: VideoFrame | undefined;
    try {
      frame = await this.nextFrame(chunk);
      return await this.read(frame, chunk, target);
    } catch (error) {
      throw new CodecError(chunk.codec, error);
    } finally {
      frame?.close();
    }
  }

  close(): void {
    if (this.decoder?.state === "configured") this.decoder.close();
    this.pending?.reject(new Error("it was closed"));
  }

  private async nextFrame(chunk: VideoChunk): Promise<VideoFrame> {
    const before = this.decoder;
    const decoder = chunk.key || !before ? this.decoderFor(chunk) : before;
    let timer: ReturnType<typeof setTimeout> | undefined;
    try {
      return await new Promise((resolve, reject) => {
        this.pending = { resolve, reject };
        timer = setTimeout(
          () => reject(new Error("no frame came out")),
          decoder === before ? FRAME_TIMEOUT_MS : FIRST_FRAME_TIMEOUT_MS,
        );
        const type = chunk.key ? "key" : "delta";
        decoder.decode(new EncodedVideoChunk({ type, timestamp: 1000 * this.timestamp++, data: chunk.data }));
      });
    } finally {
      clearTimeout(timer);
      this.pending = null;
    }
  }

  private decoderFor(key: VideoChunk): VideoDecoder {
    const config = videoConfig(key, this.support);
    const wanted = JSON.stringify(config);
    if (this.decoder?.state === "configured" && this.configured === wanted) return this.decoder;
    this.close();
    this.decoder = new VideoDecoder({
      output: (frame) => {
        if (this.pending) this.pending.resolve(frame);
        else frame.close();
        this.pending = null;
      },
      error: (error) => this.pending?.reject(error),
    });
    this.decoder.configure(config);
    this.configured = wanted;
    return this.decoder;
  }

  private async read(frame: VideoFrame, chunk: VideoChunk, target?: VideoTarget): Promise<Pixels | null> {
    const { width, height } = frame.visibleRect ?? { width: 0, height: 0 };
    if (!frameFitsArea(width, height, chunk)) throw new FormatError(`a frame of ${width}x${height} misses its area`);
    if (!copiesAsRgba(frame, width * height)) return readPixels(frame, width, height);
    // The last row needs a whole stride of room too.
    const start = target ? target.y * target.picture.width + target.x : 0;
    const fits = target && start + height * target.picture.width <= target.picture.words.length;
    if (fits && width === chunk.width && height === chunk.height) {
      const layout = [{ offset: 4 * start, stride: 4 * target.picture.width }];
      await frame.copyTo(target.picture.words, { format: "RGBA", layout });
      return null;
    }
    if (this.words.length !== width * height) this.words = new Int32Array(width * height);
    await frame.copyTo(this.words, { format: "RGBA" });
    return { width, height, words: this.words };
  }
}

/** A browser that cannot convert either throws, or ignores the option and gives the size of the YUV planes. */
function copiesAsRgba(frame: VideoFrame, area: number): boolean {
  try {
    return frame.allocationSize({ format: "RGBA" }) === 4 * area;
  } catch {
    return false;
  }
}
