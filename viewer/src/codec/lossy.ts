import { type Bytes, FormatError } from "../wire/bytes.ts";
import { type Codec, type Rect, VIDEO_HALF_SIZE, VIDEO_KEY, VIDEO_LIMITED, VIDEO_PADDING } from "./format.ts";
import { jpegSize } from "./jpeg-size.ts";
import type { Pixels } from "./picture.ts";
import type { Operations } from "./script.ts";

export interface VideoChunk {
  readonly codec: Codec;
  readonly key: boolean;
  readonly fullRange: boolean;
  /** The area's size, or half of it. The frame may be a little larger. */
  readonly width: number;
  readonly height: number;
  readonly data: Bytes;
}

/** Where in a picture a frame's top left goes. */
export interface VideoTarget {
  readonly picture: Pixels;
  readonly x: number;
  readonly y: number;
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
  /**
   * Called for one frame at a time. The pixels need only last until the next call. Given a `target`, the decoder may
   * instead write the whole frame there, and return null.
   */
  video(chunk: VideoChunk, target?: VideoTarget): Promise<Pixels | null>;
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

  /** Set if the frame is painted whole before any other operation, so that it can be decoded straight to its place. */
  private target: VideoTarget | undefined;

  /** `previous` is the last video frame since the keyframe. `picture` is null if it is yet to be cleared. */
  constructor(
    private readonly previous: VideoChunk | null,
    private picture: Pixels | null,
  ) {}

  jpeg({ width, height }: Rect, head: Bytes, rest: Bytes): void {
    const data = new Uint8Array(head.length + rest.length);
    data.set(head);
    data.set(rest, head.length);
    const size = jpegSize(data);
    if (size.width !== width || size.height !== height) throw new FormatError("a JPEG is not the size of its rect");
    this.found.push({ width, height, data });
    this.picture = null;
  }

  video(codec: Codec, flags: number, area: Rect, data: Bytes): void {
    const scale = flags & VIDEO_HALF_SIZE ? 2 : 1;
    const width = Math.ceil(area.width / scale);
    const height = Math.ceil(area.height / scale);
    if (scale > 1) this.picture = null;
    const key = (flags & VIDEO_KEY) !== 0;
    const { previous } = this;
    if (!key && (previous?.codec !== codec || previous.width !== width || previous.height !== height)) {
      throw new FormatError("a video starts or changes without a key frame");
    }
    this.chunk = { codec, key, fullRange: (flags & VIDEO_LIMITED) === 0, width, height, data };
    this.found.push(this.chunk);
  }

  videoRect({ x, y, width, height }: Rect): void {
    const { picture, chunk } = this;
    if (picture && width === chunk?.width && height === chunk.height) this.target = { picture, x, y };
  }

  photo(): void {
    this.hasPhoto = true;
    this.picture = null;
  }

  /** Decodes the attachments concurrently. The results are in the order of their operations. */
  decode(decoders: LossyDecoders): Promise<(Pixels | null)[]> {
    return Promise.all(
      this.found.map(async (item) => {
        const pixels = await (item.codec ? decoders.video(item, this.target) : decoders.jpeg(item.data));
        if (!pixels) return null;
        const fits = item.codec
          ? frameFitsArea(pixels.width, pixels.height, item)
          : pixels.width === item.width && pixels.height === item.height;
        if (!fits) throw new FormatError(`an attachment decoded to the wrong size, ${pixels.width}x${pixels.height}`);
        return pixels;
      }),
    );
  }

  // The other operations need nothing ahead of time, but must not find a later frame already in the picture.
  private readonly usePicture = (): void => {
    this.picture = null;
  };
  readonly fill = this.usePicture;
  readonly pixels = this.usePicture;
  readonly move = this.usePicture;
  readonly save = this.usePicture;
  readonly restore = this.usePicture;
  readonly columns = this.usePicture;
  readonly strip = this.usePicture;
}
