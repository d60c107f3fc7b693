// Runs what the Rust fuzzers `updates` and `scripts` found through this decoder: `node --import tsx corpus.ts CORPUS`.
// Each update must decode, or be refused with a FormatError.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Bytes, FormatError, Reader } from "../src/wire/bytes.ts";
import { lossyDecoders, newDecoder, whiteFrame, zstdBlocks, zstdHeader } from "./support.ts";

function* updatesIn(file: string): Generator<Bytes> {
  const records = new Reader(new Uint8Array(readFileSync(file)));
  try {
    for (;;) {
      yield records.bytes();
      records.uint();
      records.bytes();
    }
  } catch (error) {
    assert.ok(error instanceof FormatError);
  }
}

/** Wraps a script and its attachments in a keyframe, as its fuzzer does. */
function* keyframeOf(file: string): Generator<Bytes> {
  const [width, height, length = 0, ...rest] = readFileSync(file);
  const script = Uint8Array.from(rest.splice(0, length % 119));
  const header = [3, width % 128, height % 128, 4, script.length, script.length + 9];
  yield Uint8Array.from([...header, ...zstdHeader(), ...zstdBlocks(script), ...rest]);
}

/** A JPEG is the browser's to refuse, in its own words. */
const refuse = (error: unknown) => Promise.reject(new FormatError(String(error)));
const lossy: typeof lossyDecoders = { jpeg: (data) => lossyDecoders.jpeg(data).catch(refuse), video: whiteFrame };

for (const [target, read] of Object.entries({ updates: updatesIn, scripts: keyframeOf })) {
  const folder = join(process.argv[2], target);
  const outcomes = { decoded: 0, refused: 0 };
  for (const name of readdirSync(folder)) {
    const decoder = newDecoder(lossy);
    for (const update of read(join(folder, name))) {
      try {
        await decoder.decode(update);
        outcomes.decoded++;
      } catch (error) {
        assert.ok(error instanceof FormatError, `${target}/${name}: ${error}`);
        outcomes.refused++;
      }
    }
  }
  console.log(target, outcomes);
  assert.ok(outcomes.decoded > 0 && outcomes.refused > 0);
}
