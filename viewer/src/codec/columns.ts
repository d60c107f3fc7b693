import { type Bytes, FormatError, type Reader } from "../wire/bytes.ts";
import { COLUMNS_CLEAR, COLUMNS_PREDICT, type Rect } from "./format.ts";
import { BLACK, fill, type Pixels } from "./picture.ts";

const MAX_COLUMNS = 2 ** 15;
const MAX_PIXELS = 2 ** 20;
const MAX_LINE_HEIGHT = 64;

/** The first byte of each token. `new` is plus the column's length, and `run` plus the high bits of an index. */
const Token = { end: 0, skip: 1, background: 2, new: 2, run: 128 } as const;

/** The dictionary of the Columns operation, which paints lines of text. */
export class ColumnDictionary {
  private readonly pixels = new Int32Array(MAX_PIXELS);
  /** Column `i` has the pixels from `starts[i]` to `starts[i + 1]`. */
  private readonly starts = new Int32Array(MAX_COLUMNS + 1);
  /** The position at which each column first appeared, relative to the column before it. A run repeats that. */
  private readonly skips = new Int32Array(MAX_COLUMNS);
  private readonly drops = new Int32Array(MAX_COLUMNS);
  /** R - G and B - G of the last pixel that was sent with each green. */
  private readonly chromaByGreen = new Uint8Array(2 * 256);
  private columnCount = 0;
  private pixelCount = 0;
  private background = BLACK;

  clear(): void {
    this.columnCount = 0;
    this.pixelCount = 0;
    this.chromaByGreen.fill(0);
  }

  /** Starts an operation. `planes` holds the green of its new pixels, and then their pairs of differences. */
  begin(flags: number, planes: Bytes): void {
    if (flags & COLUMNS_CLEAR) this.clear();
    const count = planes.length / 3;
    if (this.pixelCount + count > MAX_PIXELS) throw new FormatError("the dictionary has too many pixels");
    const { pixels, chromaByGreen } = this;
    const predictionMask = flags & COLUMNS_PREDICT ? 0xff : 0;
    for (let index = 0, to = this.pixelCount, pair = count | 0; index < count; index++, to++, pair += 2) {
      const green = planes[index];
      const red = planes[pair] + (chromaByGreen[2 * green] & predictionMask);
      const blue = planes[pair + 1] + (chromaByGreen[2 * green + 1] & predictionMask);
      chromaByGreen[2 * green] = red;
      chromaByGreen[2 * green + 1] = blue;
      pixels[to] = BLACK | ((red + green) & 0xff) | (green << 8) | (((blue + green) & 0xff) << 16);
    }
    this.pixelCount += count | 0;
    this.background = BLACK;
  }

  /** Reads and paints the tokens of one line. */
  paintLine(tokens: Reader, picture: Pixels, rect: Rect): void {
    if (rect.height > MAX_LINE_HEIGHT) throw new FormatError("a line is too tall");
    let kind = tokens.byte();
    if (kind === Token.background) {
      this.background = BLACK | tokens.byte() | (tokens.byte() << 8) | (tokens.byte() << 16);
      kind = tokens.byte();
    }
    fill(picture, rect, this.background);

    const { words, width: stride } = picture;
    const { pixels, starts, skips, drops } = this;
    const { width, height } = rect;
    const corner = rect.y * stride + rect.x;
    let x = 0;
    let y = 0;
    for (; kind !== Token.end; kind = tokens.byte()) {
      let skip = 0;
      if (kind === Token.skip) {
        skip = Math.min(tokens.uint(), width) | 0;
        kind = tokens.byte();
      }
      const isRun = kind >= Token.run;
      let index = isRun ? ((kind - Token.run) << 8) | tokens.byte() : this.columnCount;
      let drop = Math.max(-height, Math.min(tokens.sint(), height)) | 0;
      const last = isRun ? index + tokens.byte() : this.add(kind - Token.new, skip, drop);
      if (last >= this.columnCount) throw new FormatError(`column ${last} does not exist`);
      for (;;) {
        x += skip;
        y += drop;
        if (x >= width || y < 0 || y >= height) throw new FormatError("a column starts outside its line");
        let from = starts[index];
        const end = Math.min(starts[index + 1], from + height - y);
        for (let to = corner + y * stride + x++; from < end; from++, to += stride) words[to] = pixels[from];
        if (index++ === last) break;
        skip = skips[index];
        drop = drops[index];
      }
    }
  }

  /** Ends an operation. */
  end(): void {
    if (this.starts[this.columnCount] !== this.pixelCount) throw new FormatError("pixels of Columns are left over");
  }

  /** Makes a column of the next `length` pixels that belong to none, and returns its index. */
  private add(length: number, skip: number, drop: number): number {
    const index = this.columnCount;
    if (length < 1 || length > MAX_LINE_HEIGHT) throw new FormatError("a line has an unknown token");
    if (index === MAX_COLUMNS) throw new FormatError("the dictionary has too many columns");
    if (this.starts[index] + length > this.pixelCount) throw new FormatError("a new column has no pixels");
    this.starts[index + 1] = this.starts[index] + length;
    this.skips[index] = skip;
    this.drops[index] = drop;
    return this.columnCount++;
  }
}
