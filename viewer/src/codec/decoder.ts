import { type Bytes, FormatError, Reader } from "../wire/bytes.ts";
import { ColumnDictionary } from "./columns.ts";
import { Damage } from "./damage.ts";
import { FLAG_KEYFRAME, FLAG_NEW_STREAM, MAX_AREA, MAX_SIDE, MAX_SLOTS, maxUpdateBytes } from "./format.ts";
import { LossyAttachments, type LossyDecoders, type VideoChunk } from "./lossy.ts";
import type { Pixels } from "./picture.ts";
import { StripModel } from "./strip.ts";
import { Surface } from "./surface.ts";
import { ZstdStream } from "./zstd.ts";

/** Decodes updates into a picture, independently of the DOM and the network. */
export class UpdateDecoder {
  /** Accumulates with each update, until the painter clears it. */
  readonly damage = new Damage();
  /** The last update held a video frame. */
  hadVideo = false;
  private readonly dictionary = new ColumnDictionary();
  private readonly strips = new StripModel();
  private readonly scripts: ZstdStream;
  private readonly photos: ZstdStream;
  private surface: Surface | null = null;
  private lastVideo: VideoChunk | null = null;

  /** `zstd` is the compiled wasm module for `ZstdStream`. */
  constructor(
    zstd: WebAssembly.Module,
    private readonly decoders: LossyDecoders,
  ) {
    this.scripts = new ZstdStream(zstd);
    this.photos = new ZstdStream(zstd);
  }

  /**
   * Applies one update and returns the picture, which later updates change in place. Await each call before the next.
   * After an error, only a keyframe decodes.
   */
  async decode(update: Bytes): Promise<Pixels> {
    try {
      const reader = new Reader(update);
      const flags = reader.byte();
      const surface = this.readHeader(flags, reader);
      if (flags & FLAG_NEW_STREAM) {
        this.dictionary.clear();
        this.strips.clear();
        await this.scripts.restart();
      }
      const script = this.readScript(reader, surface.picture);
      const attachments = reader.take(reader.remaining);
      let lossy: (Pixels | null)[] = [];
      this.hadVideo = false;
      if (attachments.length > 0) {
        const found = new LossyAttachments(this.lastVideo, flags & FLAG_KEYFRAME ? null : surface.picture);
        surface.reader.run(script, attachments, found);
        this.lastVideo = found.chunk ?? this.lastVideo;
        this.hadVideo = found.chunk !== null;
        lossy = await found.decode(this.decoders);
        if (found.hasPhoto) await this.photos.restart();
      }
      surface.apply(script, attachments, lossy);
      return surface.picture;
    } catch (error) {
      this.surface = null;
      throw error;
    }
  }

  private readHeader(flags: number, reader: Reader): Surface {
    if (flags === (FLAG_KEYFRAME | FLAG_NEW_STREAM)) this.readKeyframe(reader);
    else if (flags !== 0 && flags !== FLAG_NEW_STREAM) throw new FormatError(`an update has the flags ${flags}`);
    if (!this.surface) throw new FormatError("an update came before any keyframe");
    return this.surface;
  }

  private readKeyframe(reader: Reader): void {
    const width = reader.uint();
    const height = reader.uint();
    const slots = reader.uint();
    if (Math.min(width, height) < 1 || Math.max(width, height) > MAX_SIDE || width * height > MAX_AREA) {
      throw new FormatError(`a picture cannot be ${width}x${height}`);
    }
    if (slots > MAX_SLOTS) throw new FormatError(`a cache cannot have ${slots} slots`);
    this.lastVideo = null;
    if (this.surface?.hasShape(width, height, slots)) {
      this.surface.restart();
      return;
    }
    this.surface = new Surface(width | 0, height | 0, slots, this.damage, this.dictionary, this.strips, (frame, size) =>
      this.photos.decompressFrame(frame, size),
    );
  }

  private readScript(reader: Reader, picture: Pixels): Bytes {
    const size = reader.uint();
    const chunk = reader.bytes();
    if (size > maxUpdateBytes(picture.words.length)) throw new FormatError(`a script of ${size} bytes is too large`);
    if (size > 0) return this.scripts.decompressChunk(chunk, size);
    if (chunk.length > 0) throw new FormatError("an empty script has bytes");
    return chunk;
  }
}
