// Runs the Rust fuzzer's series of updates through this decoder: `node --import tsx corpus.ts FOLDER`.
// Each update must decode, or be refused with a FormatError.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Bytes, FormatError, Reader } from "../src/wire/bytes.ts";
import { lossyDecoders, newDecoder } from "./support.ts";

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

/** JPEG and video are the browser's to refuse, in its own words. */
const refuse = (error: unknown) => Promise.reject(new FormatError(String(error)));
const lossy: typeof lossyDecoders = {
  jpeg: (data) => lossyDecoders.jpeg(data).catch(refuse),
  video: (...frame) => lossyDecoders.video(...frame).catch(refuse),
};

const outcomes = { decoded: 0, refused: 0 };
for (const name of readdirSync(process.argv[2])) {
  const decoder = newDecoder(lossy);
  for (const update of updatesIn(join(process.argv[2], name))) {
    try {
      await decoder.decode(update);
      outcomes.decoded++;
    } catch (error) {
      assert.ok(error instanceof FormatError, `${name}: ${error}`);
      outcomes.refused++;
    }
  }
}
console.log(outcomes);
assert.ok(outcomes.decoded > 0 && outcomes.refused > 0);
