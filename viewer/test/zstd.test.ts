import assert from "node:assert/strict";
import { test } from "node:test";
import { ZstdStream } from "../src/codec/zstd.ts";
import { Writer } from "../src/wire/bytes.ts";
import { zstd, zstdBlocks, zstdFrame, zstdHeader } from "./support.ts";

const MAGIC = zstdHeader().slice(0, 4);
const HI = Uint8Array.of(104, 105);
/** The low 32 bits of XXH64("hi"), little-endian. */
const HI_CHECKSUM = [250, 56, 38, 234];

const join = (...parts: Iterable<number>[]) => new Writer().raw(parts.flatMap((part) => [...part])).finish();
const rleBlock = (byte: number, length: number) => [
  ((length << 3) | 2) & 0xff,
  (length >> 5) & 0xff,
  length >> 13,
  byte,
];

async function newStream(): Promise<ZstdStream> {
  const stream = new ZstdStream(zstd);
  await stream.restart();
  return stream;
}

test("blocks that straddle the decoder's output buffer come out in their own chunk", async () => {
  const stream = await newStream();
  const output = stream.decompressChunk(
    join(zstdHeader(), rleBlock(1, 100_000), rleBlock(2, 2 ** 17)),
    100_000 + 2 ** 17,
  );
  assert.deepEqual([output[99_999], output[100_000], output.at(-1)], [1, 2, 2]);
  assert.deepEqual(stream.decompressChunk(zstdBlocks(HI), 2), HI);
});

for (const [name, header] of [
  ["a plain frame", zstdHeader()],
  ["a frame with a checksum", [...MAGIC, 0x04, 0]],
  ["a frame with a content size", [...MAGIC, 0x20, 9]],
] as const) {
  test(`a restart drops ${name} that is unfinished`, async () => {
    const stream = await newStream();
    assert.deepEqual(stream.decompressChunk(join(header, zstdBlocks(HI)), 2), HI);
    await stream.restart();
    assert.deepEqual(stream.decompressFrame(zstdFrame(HI), 2), HI);
  });
}

test("a frame's checksum is verified", async () => {
  const stream = await newStream();
  const frame = (checksum: number[]) => join(MAGIC, [0x04, 0], zstdBlocks(HI, true), checksum);
  assert.deepEqual(stream.decompressFrame(frame(HI_CHECKSUM), 2), HI);
  assert.throws(() => stream.decompressFrame(frame([0, 0, 0, 0]), 2), /damaged/);
});

test("nothing may follow the end of a frame", async () => {
  const stream = await newStream();
  assert.throws(() => stream.decompressChunk(join(zstdFrame(HI), zstdFrame(HI)), 2), /left over/);
  assert.throws(() => stream.decompressChunk(zstdBlocks(HI), 2), /already ended/);
});
