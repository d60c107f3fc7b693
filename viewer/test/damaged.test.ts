import assert from "node:assert/strict";
import { test } from "node:test";
import { encode as encodeJpeg } from "jpeg-js";
import { type Rect, VIDEO_HALF_SIZE } from "../src/codec/format.ts";
import { BLACK } from "../src/codec/picture.ts";
import { type Bytes, FormatError, Writer } from "../src/wire/bytes.ts";
import {
  newDecoder,
  noise,
  photoOf,
  record,
  rect,
  Script,
  seeded,
  whiteFrame,
  zstdBlocks,
  zstdFrame,
  zstdHeader,
} from "./support.ts";

const RED = [255, 0, 0];
const DOT = rect(0, 0, 1, 1);
const ALL = rect(0, 0, 128, 64);
const BYTE = Uint8Array.of(0);
const JPEG = encodeJpeg({ width: 8, height: 8, data: new Uint8Array(256) }).data;
/** zstd blocks that each repeat a byte 131,072 times. */
const RUNS: number[][] = new Array(64).fill(new Array(1024).fill([2, 0, 0x10, 1]).flat());
const FILL = new Script().fill(DOT, RED).out.finish();

const key = (build: (script: Script) => Script) => build(new Script()).keyframe(128, 64);
const join = (...parts: Iterable<number>[]) =>
  parts.reduce<Writer>((out, part) => out.raw(part), new Writer()).finish();
const withPiece = (size: number, ...piece: Iterable<number>[]) => record(3, 128, 64, 4, size, join(...piece));
const fills = (length: number) => key((s) => Array.from({ length }).reduce<Script>((all) => all.fill(ALL, RED), s));

const CASES: Record<string, [Bytes, RegExp]> = {
  "no bytes": [new Uint8Array(), /ends too early/],
  "no keyframe before it": [new Script().update(), /before any keyframe/],
  "a keyframe that keeps the stream": [record(1, 1, 1, 0, 0, 0), /flags 1/],
  "no width": [record(3, 0, 1, 0, 0, 0), /cannot be 0x1/],
  "a long side": [record(3, 16_385, 1, 0, 0, 0), /cannot be/],
  "a large area": [record(3, 16_384, 4097, 0, 0, 0), /cannot be/],
  "too many slots": [record(3, 1, 1, 8193, 0, 0), /8193 slots/],
  "a huge script": [withPiece(2 ** 40, zstdHeader()), /too large/],
  "bytes for an empty script": [withPiece(0, zstdHeader()), /empty script has bytes/],
  "no zstd frame": [withPiece(8, FILL), /no zstd frame/],
  "a window of 16 MiB": [withPiece(8, zstdHeader(24), zstdBlocks(FILL)), /window/],
  "a single segment of 16 MiB": [withPiece(8, zstdHeader().slice(0, 4), [0xa0, 0, 0, 0, 1]), /window/],
  "a short script": [withPiece(9, zstdHeader(), zstdBlocks(FILL)), /does not hold 9/],
  "a long script": [withPiece(7, zstdHeader(), zstdBlocks(FILL)), /does not hold 7/],
  "a script that inflates to 8 GiB": [withPiece(1000, zstdHeader(), ...RUNS), /does not hold 1000/],
  "a Photo that inflates to 8 GiB": [key((s) => s.photo(DOT, join(zstdHeader(), ...RUNS))), /does not hold 3/],
  "half a zstd block": [withPiece(8, zstdHeader(), zstdBlocks(FILL), [8]), /left over/],
  "a reserved zstd block": [withPiece(8, zstdHeader(), [6, 0, 0]), /damaged/],
  "an unknown operation": [key((s) => s.op(11)), /operation 11/],
  "a Strip cut short": [key((s) => s.strip(DOT, new Uint8Array(2))), /stated length/],
  "bytes left in a Strip": [key((s) => s.strip(DOT, new Uint8Array(9))), /stated length/],
  "too many pixels in Strips": [key((s) => s.strip(ALL, BYTE).strip(ALL, BYTE).strip(DOT, BYTE)), /too large/],
  "unknown flags of Columns": [key((s) => s.columns([], [], 4)), /flags 4/],
  "a pixel in no column": [key((s) => s.columns([7], [])), /left over/],
  "a tall line": [new Script().columns([], [0, 0, 5, 65, 0]).keyframe(70, 70), /too tall/],
  "an unknown token": [key((s) => s.columns([7], [0, 0, 5, 5, 100, 0, 0])), /unknown token/],
  "a column without pixels": [key((s) => s.columns([7], [0, 0, 5, 5, 4, 0, 0])), /has no pixels/],
  "a run past the dictionary": [key((s) => s.columns([7], [0, 0, 5, 5, 3, 0, 128, 0, 0, 1, 0])), /does not exist/],
  "a column right of its line": [key((s) => s.columns([7], [0, 0, 5, 5, 1, 5, 3, 0, 0])), /outside its line/],
  "a column above its line": [key((s) => s.columns([7], [0, 2, 5, 5, 3, 1, 0])), /outside its line/],
  "an empty rect": [key((s) => s.fill(rect(0, 0, 0, 1), RED)), /rect is empty/],
  "a rect past the edge": [key((s) => s.fill(rect(127, 0, 2, 1), RED)), /outside the picture/],
  "a rect above the top": [key((s) => s.fill(rect(0, -1, 1, 2), RED)), /outside the picture/],
  "too few pixels": [key((s) => s.pixels(rect(0, 0, 2, 1), RED)), /ends too early/],
  "a Move from outside": [key((s) => s.move(1, 0, [DOT])), /reads outside/],
  "an unsorted Move": [key((s) => s.move(0, 0, [rect(5, 5, 1, 1), DOT])), /not sorted/],
  "an overlapping Move": [key((s) => s.move(0, 0, [rect(0, 0, 9, 2), rect(1, 5, 1, 1), rect(8, 1, 1, 1)])), /overlap/],
  "a Move of 1,025 rects": [key((s) => s.move(0, 0, new Array(1025).fill(DOT))), /more than 1024/],
  "a slot too many": [key((s) => s.save(4, DOT)), /slot 4/],
  "a save too large": [key((s) => s.save(0, ALL)), /larger than its slot/],
  "a Restore past its slot": [key((s) => s.restore(0, 64, 0, DOT)), /outside its slot/],
  "too much work": [fills(9), /too much work/],
  "a JPEG of another size": [key((s) => s.jpeg(DOT, JPEG)), /not the size/],
  "a progressive JPEG": [key((s) => s.jpeg(DOT, Uint8Array.of(0xff, 0xd8, 0xff, 0xc2, 0, 17))), /not baseline/],
  "a Photo of another size": [key((s) => s.photo(DOT, zstdFrame(new Uint8Array(6)))), /does not hold 3/],
  "an unfinished Photo": [key((s) => s.photo(DOT, join(zstdHeader(), zstdBlocks(join(RED))))), /cut short/],
  "an attachment cut short": [key((s) => s.jpeg(rect(0, 0, 8, 8), JPEG)).slice(0, -1), /cut short/],
  "bytes left over": [join(fills(1), BYTE), /left over/],
  "an unknown codec": [key((s) => s.video(3, true, ALL, BYTE, [])), /codec 3/],
  "an empty video frame": [key((s) => s.video(1, true, ALL, new Uint8Array(), [ALL])), /attachment is empty/],
  "a video without a key frame": [key((s) => s.video(1, false, ALL, BYTE, [])), /without a key frame/],
  "a rect outside its video": [key((s) => s.video(1, true, DOT, BYTE, [ALL])), /outside its area/],
  "a video of three rects": [key((s) => s.video(1, true, ALL, BYTE, [DOT, DOT, DOT])), /more rects/],
  "two video frames": [key((s) => s.video(1, true, ALL, BYTE, []).video(1, true, ALL, BYTE, [])), /two video/],
};

for (const [name, [update, message]] of Object.entries(CASES)) {
  test(`an update with ${name} is refused, and a keyframe recovers`, async () => {
    const decoder = newDecoder();
    await assert.rejects(decoder.decode(update), { name: "FormatError", message });
    await assert.rejects(decoder.decode(new Script().update()), /before any keyframe/);
    assert.equal((await decoder.decode(fills(8))).words[0] >>> 0, 0xff0000ff);
  });
}

test("randomly damaged updates decode or give a FormatError", async () => {
  const random = seeded(3);
  const good = key((script) =>
    script
      .pixels(rect(3, 3, 2, 2), noise(random, 12))
      .columns([7, 8, 9], [6, 4, 20, 4, 2, 1, 2, 3, 4, 2, 1, 2, 3, 0, 128, 0, 0, 1, 0])
      .save(1, rect(0, 0, 9, 2))
      .move(2, -1, [rect(4, 0, 9, 9), rect(20, 4, 30, 30)])
      .restore(1, 2, 2, rect(70, 9, 20, 20))
      .strip(rect(30, 9, 2, 2), new Uint8Array(5))
      .photo(rect(9, 9, 2, 2), photoOf(noise(random, 12), 2))
      .video(1, true, rect(40, 20, 31, 20), BYTE, [rect(41, 21, 30, 9)], VIDEO_HALF_SIZE),
  );
  const decoder = newDecoder({ video: whiteFrame });
  const outcomes = { decoded: 0, refused: 0 };
  for (let round = 0; round < 3000; round++) {
    const update = good.slice(0, random(8) === 0 ? random(good.length) : good.length);
    for (let count = 1 + random(3); count > 0; count--) update[random(update.length)] = random(256);
    try {
      await decoder.decode(update);
      outcomes.decoded++;
    } catch (error) {
      assert.ok(error instanceof FormatError, `round ${round}: ${error}`);
      outcomes.refused++;
    }
  }
  assert.ok(outcomes.decoded > 100 && outcomes.refused > 100, JSON.stringify(outcomes));
});

/** Operations with random contents, each of which may paint only `where`. */
const RANDOM_OPERATIONS: Record<string, (script: Script, where: Rect, random: (below: number) => number) => Script> = {
  "a Strip": (script, where, random) => script.strip(where, noise(random, 1 + random(3 * where.width * where.height))),
  "a line of Columns": (script, { x, y, width, height }, random) => {
    const tokens = Array.from({ length: random(8) }, () => [random(9), random(3), 128, random(256)][random(4)]);
    return script.columns(new Array(random(9)).fill(7), [2 * x, 2 * y, width, height, ...tokens, 0]);
  },
  "a Video of half size": (script, where, random) => {
    const [left, top, right, bottom] = [random(3), random(3), random(3), random(3)];
    const area = rect(where.x - left, where.y - top, left + where.width + right, top + where.height + bottom);
    return script.video(1, true, area, BYTE, [where], VIDEO_HALF_SIZE);
  },
};

for (const [name, operation] of Object.entries(RANDOM_OPERATIONS)) {
  test(`${name} paints only inside its rectangle, or is refused`, async () => {
    const random = seeded(5);
    const decoder = newDecoder({ video: whiteFrame });
    let painted = 0;
    for (let round = 0; round < 2000; round++) {
      const where = rect(2 + random(5), 2 + random(5), 1 + random(6), 1 + random(6));
      const picture = await decoder.decode(operation(new Script(), where, random).keyframe(16, 16)).catch((error) => {
        assert.ok(error instanceof FormatError, `round ${round}: ${error}`);
      });
      picture?.words.forEach((word, at) => {
        if (word === BLACK) return;
        const [x, y] = [(at % 16) - where.x, (at >> 4) - where.y];
        assert.ok(x >= 0 && y >= 0 && x < where.width && y < where.height, `round ${round}`);
        painted++;
      });
    }
    assert.ok(painted > 0);
  });
}
