import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Tape } from "../src/player/tape.ts";
import { Writer } from "../src/wire/bytes.ts";

const POINTER_MOVE = Uint8Array.of(12, 0, 0, 1);

test("stepping back fetches nothing again, not even the piece ahead", async () => {
  const fetched = [];
  const tape = new Tape(async (offset) => {
    fetched.push(offset);
    return { entries: new Writer().uint(offset).bytes(POINTER_MOVE).finish(), next: offset + 1 };
  });
  for (let step = 0; step < 3; step++) {
    tape.wind(7);
    assert.equal((await tape.peek())?.at, 7);
    await setImmediate();
  }
  assert.deepEqual(fetched, [7, 8]);
});
