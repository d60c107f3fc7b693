import { type Bytes, FormatError, Reader } from "../wire/bytes.ts";
import {
  COLUMNS_CLEAR,
  COLUMNS_PREDICT,
  Codec,
  emptyRect,
  MAX_COVERAGE,
  MAX_MOVE_RECTS,
  MAX_STRIP_AREA,
  Op,
  type Rect,
  TILE,
  VIDEO_HALF_SIZE,
  VIDEO_KEY,
  VIDEO_LIMITED,
} from "./format.ts";

/** Receives a script's operations, each already checked. The rects are reused, so copy any that you keep. */
export interface Operations {
  fill(rect: Rect, rgb: number): void;
  /** `offset` is where the pixels start in the script. */
  pixels(rect: Rect, offset: number): void;
  move(dx: number, dy: number, rects: readonly Rect[], count: number): void;
  save(slot: number, rect: Rect): void;
  restore(slot: number, x: number, y: number, rect: Rect): void;
  jpeg(rect: Rect, head: Bytes, rest: Bytes): void;
  photo(rect: Rect, data: Bytes): void;
  strip(rect: Rect, data: Bytes): void;
  video(codec: Codec, flags: number, area: Rect, data: Bytes): void;
  /** One rect to paint from (`x`, `y`) in the video frame. */
  videoRect(rect: Rect, x: number, y: number): void;
  /** `lines` visits each line. The visitor must read that line's tokens. */
  columns(flags: number, planes: Bytes, lines: (visit: (rect: Rect, tokens: Reader) => void) => void): void;
}

const EMPTY_READER = new Reader(new Uint8Array());

/** Reads and checks the scripts of one picture. All of the format's rules about operations live here. */
export class ScriptReader {
  private readonly tiles: number;
  private readonly rect = emptyRect();
  private readonly area = emptyRect();
  private readonly moved: Rect[] = [];
  /** For each row, how far right the rects of the current Move reach. All zero between Moves. */
  private readonly rowEnds: Int32Array;

  private script = EMPTY_READER;
  private attachments = EMPTY_READER;
  private lastRight = 0;
  private lastTop = 0;
  private nextSlot = 0;
  private work = 0;
  private stripArea = 0;
  private hadVideo = false;

  constructor(
    private readonly width: number,
    private readonly height: number,
    private readonly slots: number,
  ) {
    this.tiles = Math.ceil(width / TILE) * Math.ceil(height / TILE);
    this.rowEnds = new Int32Array(height);
  }

  run(script: Bytes, attachments: Bytes, operations: Operations): void {
    this.script = new Reader(script);
    this.attachments = new Reader(attachments);
    this.lastRight = 0;
    this.lastTop = 0;
    this.nextSlot = 0;
    this.work = 0;
    this.stripArea = 0;
    this.hadVideo = false;
    while (this.script.remaining > 0) this.operation(operations);
    if (this.attachments.remaining > 0) throw new FormatError("attachment bytes are left over");
  }

  private operation(operations: Operations): void {
    const { script } = this;
    const op = script.byte();
    switch (op) {
      case Op.fill:
        operations.fill(this.paintedRect(), script.byte() | (script.byte() << 8) | (script.byte() << 16));
        break;
      case Op.pixels: {
        const rect = this.paintedRect();
        operations.pixels(rect, script.skip(3 * rect.width * rect.height));
        break;
      }
      case Op.move:
        this.move(operations);
        break;
      case Op.save:
        operations.save(this.slot(), this.savedRect());
        break;
      case Op.restore:
        this.restore(operations);
        break;
      case Op.jpeg:
        operations.jpeg(this.paintedRect(), script.bytes(), this.attachment());
        break;
      case Op.photo:
        operations.photo(this.paintedRect(), this.attachment());
        break;
      case Op.strip:
        operations.strip(this.stripRect(), this.attachment());
        break;
      case Op.video:
        this.video(operations);
        break;
      case Op.columns:
        this.columns(operations);
        break;
      default:
        throw new FormatError(`operation ${op} is unknown`);
    }
  }

  private move(operations: Operations): void {
    const { script, moved, rowEnds } = this;
    const dx = script.sint();
    const dy = script.sint();
    const count = script.uint();
    if (count > MAX_MOVE_RECTS) throw new FormatError(`a Move has more than ${MAX_MOVE_RECTS} rects`);
    for (let index = 0; index < count; index++) {
      moved[index] ??= emptyRect();
      const { x, y, width, height } = this.paintedRect(moved[index]);
      if (!this.inside(x - dx, y - dy, width, height)) throw new FormatError("a Move reads outside the picture");
      if (index > 0 && x < moved[index - 1].x) throw new FormatError("a Move's rects are not sorted");
      for (let row = y; row < y + height; row++) {
        if (x < rowEnds[row]) throw new FormatError("a Move's rects overlap");
        rowEnds[row] = x + width;
      }
    }
    for (let index = 0; index < count; index++) rowEnds.fill(0, moved[index].y, moved[index].y + moved[index].height);
    operations.move(dx | 0, dy | 0, moved, count);
  }

  private restore(operations: Operations): void {
    const slot = this.slot();
    const x = this.script.uint();
    const y = this.script.uint();
    const rect = this.paintedRect();
    if (x + rect.width > TILE || y + rect.height > TILE) throw new FormatError("a Restore reads outside its slot");
    operations.restore(slot, x, y, rect);
  }

  private video(operations: Operations): void {
    if (this.hadVideo) throw new FormatError("an update holds two video frames");
    this.hadVideo = true;
    const codec = this.script.uint();
    if (codec !== Codec.h264 && codec !== Codec.vp8 && codec !== Codec.vp9) {
      throw new FormatError(`video codec ${codec} is unknown`);
    }
    const flags = this.script.uint();
    if (flags > (VIDEO_KEY | VIDEO_LIMITED | VIDEO_HALF_SIZE)) throw new FormatError(`a Video has the flags ${flags}`);
    const area = this.readRect(this.area);
    operations.video(codec, flags, area, this.attachment());
    const count = this.script.uint();
    if (count > this.tiles) throw new FormatError("a Video has more rects than the picture has tiles");
    for (let index = 0; index < count; index++) {
      const rect = this.paintedRect();
      const x = rect.x - area.x;
      const y = rect.y - area.y;
      if (x < 0 || y < 0 || x + rect.width > area.width || y + rect.height > area.height) {
        throw new FormatError("a Video's rect lies outside its area");
      }
      operations.videoRect(rect, x, y);
    }
  }

  private columns(operations: Operations): void {
    const { script, lastRight, lastTop } = this;
    const flags = script.uint();
    if (flags > (COLUMNS_CLEAR | COLUMNS_PREDICT)) throw new FormatError(`Columns has the flags ${flags}`);
    const planes = script.take(3 * script.uint());
    const lines = new Reader(script.bytes());
    // The rects of the lines are relative to each other, and not to the script's.
    this.script = lines;
    this.lastRight = 0;
    this.lastTop = 0;
    operations.columns(flags, planes, (visit) => {
      while (lines.remaining > 0) visit(this.paintedRect(), lines);
    });
    this.script = script;
    this.lastRight = lastRight;
    this.lastTop = lastTop;
  }

  private attachment(): Bytes {
    const length = this.script.uint();
    if (length === 0) throw new FormatError("an attachment is empty");
    if (length > this.attachments.remaining) throw new FormatError("an attachment is cut short");
    return this.attachments.take(length);
  }

  private slot(): number {
    const slot = this.nextSlot + this.script.sint();
    if (slot < 0 || slot >= this.slots) throw new FormatError(`slot ${slot} does not exist`);
    this.nextSlot = (slot | 0) + 1;
    return slot | 0;
  }

  private savedRect(): Rect {
    const rect = this.readRect(this.rect);
    if (rect.width > TILE || rect.height > TILE) throw new FormatError("a Save is larger than its slot");
    this.chargeWork(TILE * TILE);
    return rect;
  }

  private stripRect(): Rect {
    const rect = this.paintedRect();
    this.stripArea += rect.width * rect.height;
    if (this.stripArea > MAX_STRIP_AREA) throw new FormatError("an update's Strips are too large");
    return rect;
  }

  private paintedRect(rect = this.rect): Rect {
    this.readRect(rect);
    this.chargeWork(rect.width * rect.height);
    return rect;
  }

  private readRect(rect: Rect): Rect {
    const x = this.lastRight + this.script.sint();
    const y = this.lastTop + this.script.sint();
    const width = this.script.uint();
    const height = this.script.uint();
    if (width === 0 || height === 0) throw new FormatError("a rect is empty");
    if (!this.inside(x, y, width, height)) throw new FormatError("a rect lies outside the picture");
    // `| 0` keeps the fields small integers, and so the pixel loops in integer arithmetic.
    rect.x = x | 0;
    rect.y = y | 0;
    rect.width = width | 0;
    rect.height = height | 0;
    this.lastRight = rect.x + rect.width;
    this.lastTop = rect.y;
    return rect;
  }

  private inside(x: number, y: number, width: number, height: number): boolean {
    return x >= 0 && y >= 0 && x + width <= this.width && y + height <= this.height;
  }

  private chargeWork(pixels: number): void {
    this.work += pixels;
    if (this.work > MAX_COVERAGE * this.tiles * TILE * TILE) throw new FormatError("a script asks for too much work");
  }
}
