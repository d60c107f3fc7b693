import type { Bytes, Reader } from "../wire/bytes.ts";
import { Cache } from "./cache.ts";
import type { ColumnDictionary } from "./columns.ts";
import type { Damage } from "./damage.ts";
import { type Codec, type Rect, VIDEO_HALF_SIZE } from "./format.ts";
import { move } from "./move.ts";
import { writePhoto } from "./photo.ts";
import { BLACK, copy, fill, type Pixels, writeRgb } from "./picture.ts";
import { type Operations, ScriptReader } from "./script.ts";
import type { StripModel } from "./strip.ts";
import { upscale } from "./upscale.ts";

/** All that a keyframe resets: the picture and the cache, and the operations that change them. */
export class Surface implements Operations {
  readonly picture: Pixels;
  readonly reader: ScriptReader;
  private readonly cache: Cache;
  private script = new DataView(new ArrayBuffer(0));
  private lossy: readonly (Pixels | null)[] = [];
  private frame: Pixels | null = null;
  /** The video's area, if its frame has half that size. */
  private halvedArea: Rect | null = null;
  private lossyUsed = 0;
  private mustClear = false;

  constructor(
    width: number,
    height: number,
    private readonly slots: number,
    private readonly damage: Damage,
    private readonly dictionary: ColumnDictionary,
    private readonly strips: StripModel,
    private readonly inflate: (frame: Bytes, size: number) => Bytes,
  ) {
    this.cache = new Cache(width, height, slots);
    this.picture = this.cache.picture;
    this.reader = new ScriptReader(width, height, slots);
    damage.clear();
    damage.add({ x: 0, y: 0, width, height });
  }

  hasShape(width: number, height: number, slots: number): boolean {
    return width === this.picture.width && height === this.picture.height && slots === this.slots;
  }

  /** Reuses the surface for a keyframe of the same shape. A new one each time would be tens of megabytes of garbage. */
  restart(): void {
    this.mustClear = true;
  }

  /** `lossy` holds the script's JPEGs and video frame, decoded. A null is already in the picture. */
  apply(script: Bytes, attachments: Bytes, lossy: readonly (Pixels | null)[]): void {
    // Cleared only now, because the old picture may be repainted while a keyframe's JPEGs are decoded.
    if (this.mustClear) this.clear();
    this.script = new DataView(script.buffer, script.byteOffset);
    this.lossy = lossy;
    this.lossyUsed = 0;
    this.reader.run(script, attachments, this);
    this.lossy = [];
    this.frame = null;
  }

  fill(rect: Rect, rgb: number): void {
    fill(this.picture, rect, rgb | BLACK);
    this.damage.add(rect);
  }

  pixels(rect: Rect, offset: number): void {
    writeRgb(this.picture, rect, this.script, offset);
    this.damage.add(rect);
  }

  columns(flags: number, planes: Bytes, lines: (visit: (rect: Rect, tokens: Reader) => void) => void): void {
    this.dictionary.begin(flags, planes);
    lines((rect, tokens) => {
      this.dictionary.paintLine(tokens, this.picture, rect);
      this.damage.add(rect);
    });
    this.dictionary.end();
  }

  move(dx: number, dy: number, rects: readonly Rect[], count: number): void {
    move(this.picture, dx, dy, rects, count);
    for (let index = 0; index < count; index++) this.damage.add(rects[index]);
  }

  save(slot: number, tile: Rect): void {
    this.cache.save(slot, tile);
  }

  restore(slot: number, x: number, y: number, rect: Rect): void {
    this.cache.restore(slot, x, y, rect);
    this.damage.add(rect);
  }

  jpeg(rect: Rect): void {
    const image = this.lossy[this.lossyUsed++];
    if (image) copy(this.picture, rect, image, 0, 0);
    this.damage.add(rect);
  }

  photo(rect: Rect, data: Bytes): void {
    writePhoto(this.picture, rect, this.inflate(data, 3 * rect.width * rect.height));
    this.damage.add(rect);
  }

  strip(rect: Rect, data: Bytes): void {
    this.strips.paint(this.picture, rect, data);
    this.damage.add(rect);
  }

  video(_codec: Codec, flags: number, area: Rect): void {
    this.halvedArea = flags & VIDEO_HALF_SIZE ? { ...area } : null;
    this.frame = this.lossy[this.lossyUsed++];
  }

  videoRect(rect: Rect, x: number, y: number): void {
    if (this.frame && this.halvedArea) upscale(this.picture, rect, this.frame, this.halvedArea);
    else if (this.frame) copy(this.picture, rect, this.frame, x, y);
    this.damage.add(rect);
  }

  private clear(): void {
    this.mustClear = false;
    this.cache.clear();
    this.damage.clear();
    this.fill({ x: 0, y: 0, width: this.picture.width, height: this.picture.height }, 0);
  }
}
