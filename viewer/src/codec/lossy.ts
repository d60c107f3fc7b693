import { type Bytes, FormatError } from "../wire/bytes.ts";
import { type Codec, type Rect, VIDEO_KEY, VIDEO_LIMITED, VIDEO_PADDING } from "./format.ts";
import { jpegSize } from "./jpeg-size.ts";
import type { Pixels } from "./picture.ts";
import type { Operations } from "./script.ts";

export interface VideoChunk {
  readonly codec: Codec;
  readonly key: boolean;
  readonly fullRange: boolean;
  /** The area's size. The frame may be a little larger. */
  readonly width: number;
  readonly height: number;
  readonly data: Bytes;
}

interface JpegImage {
  readonly codec?: undefined;
  readonly width: number;
  readonly height: number;
  readonly data: Bytes;
}

/** The decoders that the platform provides. */
export interface LossyDecoders {
  /** Called for all of an update's JPEGs at once. */
  jpeg(data: Bytes): Promise<Pixels>;
  /** Called for one frame at a time. The pixels need only last until the next call. */
  video(chunk: VideoChunk): Promise<Pixels>;
}

export function frameFitsArea(width: number, height: number, area: VideoChunk): boolean {
  const fits = (spare: number) => spare >= 0 && spare < VIDEO_PADDING;
  return fits(width - area.width) && fits(height - area.height);
}

/** A first pass over a script, which finds the attachments that must be decoded before it can be applied. */
export class LossyAttachments implements Operations {
  private readonly found: (JpegImage | VideoChunk)[] = [];
  chunk: VideoChunk | null = null;
  hasPhoto = false;

  /** `previous` is the last video frame since the keyframe. */
  constructor(private readonly previous: VideoChunk | null) {}

  jpeg({ width, height }: Rect, head: Bytes, rest: Bytes): void {
    const data = new Uint8Array(head.length + rest.length);
    data.set(head);
    data.set(rest, head.length);
    const size = jpegSize(data);
    if (size.width !== width || size.height !== height) throw new FormatError("a JPEG is not the size of its rect");
    this.found.push({ width, height, data });
  }

  video(codec: Codec, flags: number, { width, height }: Rect, data: Bytes): void {
    const key = (flags & VIDEO_KEY) !== 0;
    const { previous } = this;
    if (!key && (previous?.codec !== codec || previous.width !== width || previous.height !== height)) {
      throw new FormatError("a video starts or changes without a key frame");
    }
    this.chunk = { codec, key, fullRange: (flags & VIDEO_LIMITED) === 0, width, height, data };
    this.found.push(this.chunk);
  }

  photo(): void {
    this.hasPhoto = true;
  }

  /** Decodes the attachments concurrently. The results are in the order of their operations. */
  decode(decoders: LossyDecoders): Promise<Pixels[]> {
    return Promise.all(
      this.found.map(async (item) => {
        const pixels = await (item.codec ? decoders.video(item) : decoders.jpeg(item.data));
        const fits = item.codec
          ? frameFitsArea(pixels.width, pixels.height, item)
          : pixels.width === item.width && pixels.height === item.height;
        if (!fits) throw new FormatError(`an attachment decoded to the wrong size, ${pixels.width}x${pixels.height}`);
        return pixels;
      }),
    );
  }

  // The other operations need nothing ahead of time.
  fill(): void {}
  pixels(): void {}
  move(): void {}
  save(): void {}
  restore(): void {}
  videoRect(): void {}
}
