import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { RecordingReader } from "../src/player/reader.ts";
import { Writer } from "../src/wire/bytes.ts";
import { record } from "./support.ts";

const POINTER_MOVE = Uint8Array.of(12, 0, 0, 1);

test("stepping back fetches nothing again, not even the piece ahead", async () => {
  const fetched = [];
  const reader = new RecordingReader(async (offset) => {
    fetched.push(offset);
    return { entries: new Writer().uint(offset).bytes(POINTER_MOVE).finish(), next: offset + 1 };
  });
  for (let step = 0; step < 3; step++) {
    reader.seek(7);
    assert.equal((await reader.peek())?.at, 7);
    await setImmediate();
  }
  assert.deepEqual(fetched, [7, 8]);
});

test("of a recording's channel messages, only the sound is read", async () => {
  const entries = new Writer()
    .uint(1)
    .bytes(record(50, 2, record("chat"), record("framewire.sound")))
    .uint(2)
    .bytes(record(51, 0, 0, 0, "hi"))
    .uint(3)
    .bytes(record(51, 1, 0, 0, "hi"));
  const reader = new RecordingReader(async () => ({ entries: entries.finish(), next: 1 }));
  assert.equal((await reader.peek())?.at, 1);
  reader.consume();
  assert.equal((await reader.peek())?.at, 3);
});
