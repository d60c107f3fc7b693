import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { ZstdStream } from "../src/codec/zstd.ts";
import { Reader } from "../src/wire/bytes.ts";
import { newDecoder, rgbOf, zstd } from "./support.ts";

const FOLDER = new URL("../../codec/vectors/", import.meta.url);
const names = readdirSync(FOLDER).filter((name) => name.endsWith(".bin"));

test("there are vectors", () => assert.notEqual(names.length, 0));

for (const name of names) {
  test(`${name} decodes to its pictures`, async () => {
    const records = new Reader(new Uint8Array(readFileSync(new URL(name, FOLDER))));
    const decoder = newDecoder();
    const pictures = new ZstdStream(zstd);
    await pictures.restart();
    assert.notEqual(records.remaining, 0);
    for (let index = 0; records.remaining > 0; index++) {
      const actual = rgbOf(await decoder.decode(records.bytes()));
      const tolerance = records.uint();
      const expected = pictures.decompressFrame(records.bytes(), actual.length);
      const difference = actual.reduce((sum, value, at) => sum + Math.abs(value - expected[at]), 0) / actual.length;
      assert.ok(difference <= tolerance, `update ${index} differs by ${difference}, more than ${tolerance}`);
    }
  });
}
