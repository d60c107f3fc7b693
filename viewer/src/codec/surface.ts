import type { Bytes } from "../wire/bytes.ts";
import type { Damage } from "./damage.ts";
import type { Rect } from "./format.ts";
import { move } from "./move.ts";
import { writePhoto } from "./photo.ts";
import { BLACK, blackPixels, Cache, copy, fill, type Pixels, writeRgb } from "./picture.ts";
import { type Operations, ScriptReader } from "./script.ts";

/** All that a keyframe resets: the picture and the cache, and the operations that change them. */
export class Surface implements Operations {
  readonly picture: Pixels;
  readonly reader: ScriptReader;
  private readonly cache: Cache;
  private script = new DataView(new ArrayBuffer(0));
  private lossy: readonly Pixels[] = [];
  private lossyUsed = 0;
  private mustClear = false;

  constructor(
    width: number,
    height: number,
    private readonly slots: number,
    private readonly damage: Damage,
    private readonly inflate: (frame: Bytes, size: number) => Bytes,
  ) {
    this.picture = blackPixels(width, height);
    this.reader = new ScriptReader(width, height, slots);
    this.cache = new Cache(slots);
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

  /** `lossy` holds the script's JPEGs and video frame, decoded. */
  apply(script: Bytes, attachments: Bytes, lossy: readonly Pixels[]): void {
    // Cleared only now, because the old picture may be repainted while a keyframe's JPEGs are decoded.
    if (this.mustClear) this.clear();
    this.script = new DataView(script.buffer, script.byteOffset);
    this.lossy = lossy;
    this.lossyUsed = 0;
    this.reader.run(script, attachments, this);
    this.lossy = [];
  }

  fill(rect: Rect, rgb: number): void {
    fill(this.picture, rect, rgb | BLACK);
    this.damage.add(rect);
  }

  pixels(rect: Rect, offset: number): void {
    writeRgb(this.picture, rect, this.script, offset);
    this.damage.add(rect);
  }

  move(dx: number, dy: number, rects: readonly Rect[], count: number): void {
    move(this.picture, dx, dy, rects, count);
    for (let index = 0; index < count; index++) this.damage.add(rects[index]);
  }

  save(slot: number, tile: Rect): void {
    this.cache.save(slot, this.picture, tile);
  }

  restore(slot: number, x: number, y: number, rect: Rect): void {
    this.cache.restore(slot, x, y, this.picture, rect);
    this.damage.add(rect);
  }

  jpeg(rect: Rect): void {
    copy(this.picture, rect, this.lossy[this.lossyUsed++], 0, 0);
    this.damage.add(rect);
  }

  photo(rect: Rect, data: Bytes): void {
    writePhoto(this.picture, rect, this.inflate(data, 3 * rect.width * rect.height));
    this.damage.add(rect);
  }

  video(): void {
    this.lossyUsed++;
  }

  videoRect(rect: Rect, x: number, y: number): void {
    copy(this.picture, rect, this.lossy[this.lossyUsed - 1], x, y);
    this.damage.add(rect);
  }

  private clear(): void {
    this.mustClear = false;
    this.cache.clear();
    this.damage.clear();
    this.fill({ x: 0, y: 0, width: this.picture.width, height: this.picture.height }, 0);
  }
}
