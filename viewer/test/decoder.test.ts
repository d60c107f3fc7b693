import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { encode as encodeJpeg } from "jpeg-js";
import { MAX_BOXES } from "../src/codec/damage.ts";
import { Codec, type Rect, VIDEO_HALF_SIZE } from "../src/codec/format.ts";
import type { LossyDecoders } from "../src/codec/lossy.ts";
import { BLACK, type Pixels } from "../src/codec/picture.ts";
import { newDecoder, noise, photoOf, rect, rgbOf, Script, seeded } from "./support.ts";

const WIDTH = 150;
const HEIGHT = 70;
const SLOTS = 5;

function blackPixels(width: number, height: number): Pixels {
  return { width, height, words: new Int32Array(width * height).fill(BLACK) };
}

function eachPixel(where: Rect, visit: (x: number, y: number) => void): void {
  for (let y = 0; y < where.height; y++) for (let x = 0; x < where.width; x++) visit(x, y);
}

/** Plain R, G, B by rows, changed a pixel at a time. */
class Model {
  readonly rgb: Uint8Array;

  constructor(
    readonly width: number,
    height: number,
    rgb?: Uint8Array,
  ) {
    this.rgb = rgb?.slice() ?? new Uint8Array(3 * width * height);
  }

  at(x: number, y: number): Uint8Array {
    return this.rgb.subarray(3 * (y * this.width + x), 3 * (y * this.width + x + 1));
  }

  paint(where: Rect, colour: (x: number, y: number) => Uint8Array): void {
    eachPixel(where, (x, y) => this.at(where.x + x, where.y + y).set(colour(x, y)));
  }
}

/** Adds one random operation to the script, and makes the same change to the models. */
const hasVideo = new WeakSet<Script>();

/** Takes a video frame's data for its R, G and B. */
const rawFrame: LossyDecoders["video"] = async ({ width, height, data }) => {
  const word = (at: number) => data[at] | (data[at + 1] << 8) | (data[at + 2] << 16) | BLACK;
  return { width, height, words: Int32Array.from({ length: width * height }, (_, index) => word(3 * index)) };
};

function randomOperation(random: (below: number) => number, script: Script, model: Model, slots: Model[]): void {
  const within = (width: number, height: number, longest = 999) => {
    const size = [1 + random(Math.min(width, longest)), 1 + random(Math.min(height, longest))];
    return rect(random(width - size[0] + 1), random(height - size[1] + 1), size[0], size[1]);
  };
  const kind = random(8);
  const slot = random(SLOTS);
  const where = within(WIDTH, HEIGHT, kind === 3 || kind === 4 ? 64 : 999);
  const source = new Model(where.width, where.height, noise(random, 3 * where.width * where.height));
  if (kind === 0) {
    script.fill(where, source.at(0, 0));
    model.paint(where, () => source.at(0, 0));
  } else if (kind <= 2) {
    if (kind === 1) script.pixels(where, source.rgb);
    else script.photo(where, photoOf(source.rgb, where.width));
    model.paint(where, (x, y) => source.at(x, y));
  } else if (kind === 3) {
    script.save(slot, where);
    slots[slot].paint(rect(0, 0, where.width, where.height), (x, y) => model.at(where.x + x, where.y + y));
  } else if (kind === 4) {
    const left = random(65 - where.width);
    const top = random(65 - where.height);
    script.restore(slot, left, top, where);
    model.paint(where, (x, y) => slots[slot].at(left + x, top + y));
  } else if (kind === 7 && !hasVideo.has(script)) {
    hasVideo.add(script);
    const frame = new Model((where.width + 1) >> 1, (where.height + 1) >> 1, source.rgb);
    const part = within(where.width, where.height);
    const target = { ...part, x: where.x + part.x, y: where.y + part.y };
    script.video(Codec.vp8, true, where, frame.rgb, [target], VIDEO_HALF_SIZE);
    const around = (at: number, length: number) => [at >> 1, Math.min((at + 1) >> 1, (length - 1) >> 1)];
    model.paint(target, (x, y) => {
      const [upper, lower] = around(part.y + y, where.height);
      const column = (at: number) => frame.at(at, upper).map((value, c) => (value + frame.at(at, lower)[c] + 1) >> 1);
      const [left, right] = around(part.x + x, where.width).map(column);
      return left.map((value, channel) => (value + right[channel]) >> 1);
    });
  } else {
    const dx = random(2) * (random(41) - 20);
    const dy = random(2) * (random(41) - 20);
    const rects: Rect[] = [];
    for (let tries = 0; tries < 12; tries++) {
      const next = within(WIDTH - Math.abs(dx), HEIGHT - Math.abs(dy), 40);
      if (dx === 0 && random(4) === 0) Object.assign(next, { x: 0, width: WIDTH });
      next.x += Math.max(dx, 0);
      next.y += Math.max(dy, 0);
      const apart = (a: Rect, b: Rect) => a.x + a.width <= b.x || a.y + a.height <= b.y;
      if (rects.every((other) => apart(other, next) || apart(next, other))) rects.push(next);
    }
    rects.sort((a, b) => a.x - b.x);
    script.move(dx, dy, rects);
    const before = new Model(WIDTH, HEIGHT, model.rgb);
    for (const each of rects) model.paint(each, (x, y) => before.at(each.x + x - dx, each.y + y - dy));
  }
}

test("random scripts give the model's picture, and painting only their damage is enough", async () => {
  const random = seeded(7);
  const decoder = newDecoder({ video: rawFrame });
  const canvas = new Int32Array(WIDTH * HEIGHT);
  for (let round = 0; round < 8; round++) {
    const model = new Model(WIDTH, HEIGHT);
    const slots = Array.from({ length: SLOTS }, () => new Model(64, 64));
    for (let step = 0; step < 25; step++) {
      const script = new Script();
      for (let count = 1 + random(6); count > 0; count--) randomOperation(random, script, model, slots);
      const update = step === 0 ? script.keyframe(WIDTH, HEIGHT, SLOTS) : script.update(random(8) === 0);
      const picture = await decoder.decode(update);
      assert.ok(Buffer.from(rgbOf(picture)).equals(model.rgb), `round ${round}, update ${step}`);

      const { damage } = decoder;
      damage.coalesce();
      assert.ok(damage.count <= MAX_BOXES);
      for (const box of damage.boxes.slice(0, damage.count)) {
        eachPixel(box, (x, y) => {
          const at = (box.y + y) * WIDTH + box.x + x;
          canvas[at] = picture.words[at];
        });
      }
      damage.clear();
      assert.ok(canvas.every((word, at) => word === picture.words[at] && word >>> 24 === 0xff));
    }
  }
});

test("changes far apart are not painted as one box", async () => {
  const decoder = newDecoder();
  await decoder.decode(new Script().keyframe(1920, 1080));
  decoder.damage.clear();
  const glyphs = [rect(10, 10, 8, 16), rect(18, 10, 8, 16), rect(1800, 1000, 8, 16)];
  await decoder.decode(glyphs.reduce((script, glyph) => script.fill(glyph, [1, 2, 3]), new Script()).update(true));
  assert.deepEqual(decoder.damage.boxes.slice(0, decoder.damage.count), [rect(10, 10, 16, 16), glyphs[2]]);
});

test("a script of several zstd blocks is drained whole, and an empty one changes nothing", async () => {
  const rgb = noise(seeded(2), 3 * 400 * 300);
  const decoder = newDecoder();
  await decoder.decode(new Script().pixels(rect(0, 0, 400, 300), rgb).keyframe(400, 300));
  await decoder.decode(new Script().update());
  const picture = await decoder.decode(new Script().fill(rect(0, 0, 1, 1), [9, 8, 7]).update());
  rgb.set([9, 8, 7]);
  assert.ok(Buffer.from(rgbOf(picture)).equals(rgb));
});

test("a keyframe of the same shape takes the same memory, and finds the picture and the cache black", async () => {
  const decoder = newDecoder();
  const whole = rect(0, 0, 8, 8);
  const first = await decoder.decode(new Script().fill(whole, [1, 2, 3]).save(0, whole).save(1, whole).keyframe(8, 8));
  decoder.damage.clear();
  const script = new Script().save(2, rect(0, 0, 1, 1)).restore(2, 1, 1, rect(0, 0, 2, 2));
  const second = await decoder.decode(script.restore(0, 0, 0, rect(4, 4, 2, 2)).keyframe(8, 8));
  assert.equal(second, first);
  assert.deepEqual(second, blackPixels(8, 8));
  decoder.damage.coalesce();
  assert.deepEqual(decoder.damage.boxes.slice(0, decoder.damage.count), [whole]);
  assert.deepEqual(await decoder.decode(new Script().keyframe(8, 9)), blackPixels(8, 9));
});

test("JPEGs decode side by side and are applied in the script's order", async () => {
  const jpeg = encodeJpeg({ width: 2, height: 1, data: new Uint8Array(8) }).data;
  const pending: ((pixels: Pixels) => void)[] = [];
  const decoder = newDecoder({ jpeg: () => new Promise((resolve) => pending.push(resolve)) });
  const script = new Script().jpeg(rect(0, 0, 2, 1), jpeg).jpeg(rect(1, 0, 2, 1), jpeg);
  const decoded = decoder.decode(script.fill(rect(2, 0, 1, 1), [3, 0, 0]).keyframe(3, 1));
  await setImmediate();
  assert.equal(pending.length, 2);
  pending[1]({ width: 2, height: 1, words: Int32Array.of(2, 2) });
  pending[0]({ width: 2, height: 1, words: Int32Array.of(1, 1) });
  assert.deepEqual([...rgbOf(await decoded)], [1, 0, 0, 2, 0, 0, 3, 0, 0]);
});

test("only a Video's rects are painted from its padded frame", async () => {
  const frame = { width: 4, height: 2, words: Int32Array.of(1, 2, 3, 4, 5, 6, 7, 8) };
  const decoder = newDecoder({ video: async () => frame });
  const video = (key: boolean, area: Rect, rects: Rect[]) =>
    new Script().video(Codec.vp8, key, area, Uint8Array.of(0), rects);
  await decoder.decode(video(true, rect(1, 0, 3, 2), [rect(2, 1, 2, 1)]).keyframe(4, 2));
  const picture = await decoder.decode(video(false, rect(0, 0, 3, 2), [rect(0, 0, 1, 2)]).update());
  assert.deepEqual(
    Array.from(picture.words, (word) => word & 0xff),
    [1, 0, 0, 0, 5, 0, 6, 7],
  );
  await assert.rejects(decoder.decode(video(false, rect(0, 0, 2, 2), []).update()), /without a key frame/);
  Object.assign(frame, blackPixels(67, 2));
  await assert.rejects(decoder.decode(video(true, rect(0, 0, 3, 2), []).keyframe(4, 2)), /wrong size/);
});

test("a frame of half size is interpolated between its pixels, without its padding", async () => {
  const grey = (level: number) => (level * 0x010101) | (0xff << 24);
  const frame = { width: 3, height: 3, words: Int32Array.from([0, 40, 255, 80, 200, 255, 255, 255, 255], grey) };
  const decoder = newDecoder({ video: async () => frame });
  const levels = async (rects: Rect[]) => {
    const script = new Script().video(Codec.vp8, true, rect(1, 0, 4, 4), Uint8Array.of(0), rects, VIDEO_HALF_SIZE);
    const { words } = await decoder.decode(script.keyframe(5, 4));
    assert.ok(words.every((word) => word === grey(word & 0xff)));
    return Array.from(words, (word) => word & 0xff).join(" ");
  };
  assert.equal(await levels([rect(1, 0, 4, 4)]), "0 0 20 40 40 0 40 80 120 120 0 80 140 200 200 0 80 140 200 200");
  assert.equal(await levels([rect(2, 1, 2, 1)]), "0 0 0 0 0 0 0 80 120 0 0 0 0 0 0 0 0 0 0 0");
});
