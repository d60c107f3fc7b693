/** A small encoder for tests, written from `docs/protocol.md`. */

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { decode as decodeJpeg } from "jpeg-js";
import { UpdateDecoder } from "../src/codec/decoder.ts";
import { Op, type Rect } from "../src/codec/format.ts";
import type { LossyDecoders } from "../src/codec/lossy.ts";
import type { Pixels } from "../src/codec/picture.ts";
import { type Bytes, Writer } from "../src/wire/bytes.ts";

const zstdPath = createRequire(import.meta.url).resolve("@tootallnate/zstd-wasm/zstd.wasm");
export const zstd = await WebAssembly.compile(readFileSync(zstdPath));

export const lossyDecoders: LossyDecoders = {
  async jpeg(data) {
    const { width, height, data: rgba } = decodeJpeg(data, { useTArray: true });
    return { width, height, words: new Int32Array(rgba.slice().buffer) };
  },
  video: () => Promise.reject(new Error("there is no video decoder")),
};

/** Stands in for a video decoder. */
export const whiteFrame: LossyDecoders["video"] = async ({ width, height }) => ({
  width,
  height,
  words: new Int32Array(width * height).fill(-1),
});

export function newDecoder(overrides: Partial<LossyDecoders> = {}): UpdateDecoder {
  return new UpdateDecoder(zstd, { ...lossyDecoders, ...overrides });
}

/** Returns a function that gives whole numbers below its argument, the same ones for the same seed. */
export function seeded(seed: number): (below: number) => number {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

export const noise = (random: (below: number) => number, length: number) =>
  Uint8Array.from({ length }, () => random(256));
export const rect = (x: number, y: number, width: number, height: number): Rect => ({ x, y, width, height });
export const zigzag = (value: number) => (value < 0 ? -2 * value - 1 : 2 * value);

export function rgbOf(picture: Pixels): Uint8Array {
  return new Uint8Array(picture.words.slice().buffer).filter((_, index) => index % 4 !== 3);
}

/** With a window of 2^`windowLog` bytes and no content size. */
export const zstdHeader = (windowLog = 23) => [0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3];

/** Stores `data` uncompressed. */
export function zstdBlocks(data: Uint8Array, endsFrame = false): Bytes {
  const blocks = new Writer();
  for (let at = 0; at < data.length; at += 2 ** 17) {
    const block = data.subarray(at, at + 2 ** 17);
    const header = (block.length << 3) | Number(endsFrame && at + block.length === data.length);
    blocks.raw([header & 0xff, (header >> 8) & 0xff, header >> 16]).raw(block);
  }
  return blocks.finish();
}

export const zstdFrame = (data: Uint8Array) => new Writer().raw(zstdHeader()).raw(zstdBlocks(data, true)).finish();

export class Script {
  readonly out = new Writer();
  readonly attachments = new Writer();
  private last = rect(0, 0, 0, 0);
  private nextSlot = 0;

  fill(where: Rect, rgb: Iterable<number>): this {
    this.op(Op.fill).rect(where).out.raw(rgb);
    return this;
  }

  pixels(where: Rect, rgb: Iterable<number>): this {
    this.op(Op.pixels).rect(where).out.raw(rgb);
    return this;
  }

  move(dx: number, dy: number, rects: Rect[]): this {
    this.op(Op.move).out.uint(zigzag(dx)).uint(zigzag(dy));
    return this.rects(rects);
  }

  save(slot: number, where: Rect): this {
    return this.op(Op.save).slot(slot).rect(where);
  }

  restore(slot: number, x: number, y: number, where: Rect): this {
    this.op(Op.restore).slot(slot).out.uint(x).uint(y);
    return this.rect(where);
  }

  jpeg(where: Rect, data: Uint8Array): this {
    this.op(Op.jpeg).rect(where).out.bytes(data.subarray(0, 5));
    return this.attach(data.subarray(5));
  }

  photo(where: Rect, frame: Uint8Array): this {
    return this.op(Op.photo).rect(where).attach(frame);
  }

  strip(where: Rect, data: Uint8Array): this {
    return this.op(Op.strip).rect(where).attach(data);
  }

  video(codec: number, key: boolean, area: Rect, data: Uint8Array, rects: Rect[], flags = 0): this {
    this.op(Op.video)
      .out.uint(codec)
      .uint(Number(key) | flags);
    return this.rect(area).attach(data).rects(rects);
  }

  /** `green` holds the new pixels, which are grey. */
  columns(green: number[], lines: number[], flags = 0): this {
    this.op(Op.columns)
      .out.uint(flags)
      .uint(green.length)
      .raw(green)
      .raw(new Uint8Array(2 * green.length));
    this.out.bytes(Uint8Array.from(lines));
    return this;
  }

  op(byte: number): this {
    this.out.raw([byte]);
    return this;
  }

  /** The zstd frame starts here, so the script must not be empty if more are to follow. */
  keyframe(width: number, height: number, slots = 4): Bytes {
    return this.finish(new Writer().uint(3).uint(width).uint(height).uint(slots), zstdHeader());
  }

  update(newStream = false): Bytes {
    return this.finish(new Writer().uint(newStream ? 2 : 0), newStream ? zstdHeader() : []);
  }

  private finish(update: Writer, header: number[]): Bytes {
    const script = this.out.finish();
    const piece = new Writer().raw(script.length > 0 ? header : []).raw(zstdBlocks(script));
    return update.uint(script.length).bytes(piece.finish()).raw(this.attachments.finish()).finish();
  }

  private rect(where: Rect): this {
    this.out.uint(zigzag(where.x - this.last.x - this.last.width)).uint(zigzag(where.y - this.last.y));
    this.out.uint(where.width).uint(where.height);
    this.last = where;
    return this;
  }

  private rects(rects: Rect[]): this {
    this.out.uint(rects.length);
    for (const each of rects) this.rect(each);
    return this;
  }

  private slot(slot: number): this {
    this.out.uint(zigzag(slot - this.nextSlot));
    this.nextSlot = slot + 1;
    return this;
  }

  private attach(data: Uint8Array): this {
    this.out.uint(data.length);
    this.attachments.raw(data);
    return this;
  }
}

/** A Photo's attachment, computed the slow way that the specification gives. */
export function photoOf(rgb: Uint8Array, width: number): Bytes {
  const area = rgb.length / 3;
  const planes = new Uint8Array(rgb.length);
  for (const [plane, channel] of [1, 0, 2].entries()) {
    const value = (x: number, y: number) => {
      const at = 3 * (y * width + x);
      return x < 0 || y < 0 ? 0 : rgb[at + channel] - (plane === 0 ? 0 : rgb[at + 1]);
    };
    for (let index = 0; index < area; index++) {
      const x = index % width;
      const y = Math.floor(index / width);
      planes[plane * area + index] = value(x, y) - (value(x - 1, y) + value(x, y - 1) - value(x - 1, y - 1));
    }
  }
  return zstdFrame(planes);
}

/** A message with its length. Strings are texts, arrays of bytes are `bytes`, and numbers are `uint`. */
export function message(...fields: (number | string | Uint8Array)[]): Bytes {
  return new Writer().bytes(record(...fields)).finish();
}

export function record(...fields: (number | string | Uint8Array)[]): Bytes {
  const out = new Writer();
  for (const field of fields) {
    if (typeof field === "number") out.uint(field);
    else if (typeof field === "string") out.text(field);
    else out.bytes(field);
  }
  return out.finish();
}
