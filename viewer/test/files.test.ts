import assert from "node:assert/strict";
import { test } from "node:test";
import { DelayWindow } from "../src/files/window.ts";
import { numbered } from "../src/page/files/transfers.ts";

test("a number goes before the last extension of the name", () => {
  const paths = ["a.txt", "a.b/c", ".profile", "x/.profile", "a.tar.gz"];
  const expected = ["a (2).txt", "a.b/c (2)", ".profile (2)", "x/.profile (2)", "a.tar (2).gz"];
  assert.deepEqual(
    paths.map((path) => numbered(path, 2)),
    expected,
  );
});

for (const [bytesPerMs, roundTrip] of [
  [250, 80],
  [2500, 40],
  [12_500, 20],
]) {
  test(`at ${bytesPerMs} kB/s and ${roundTrip} ms, a transfer fills the link and not its queue`, () => {
    const window = new DelayWindow();
    window.setInteractive(true);
    window.answered(0, roundTrip, false);
    const inFlight = [];
    const waits = [];
    let [now, freeAt, delivered] = [roundTrip, 0, 0];
    while (now < 20_000) {
      while (inFlight.reduce((sum, { length }) => sum + length, window.partLength) <= window.size) {
        const length = window.partLength;
        waits.push(Math.max(0, freeAt - now));
        freeAt = Math.max(freeAt, now) + length / bytesPerMs;
        inFlight.push({ length, sentAt: now, answeredAt: freeAt + roundTrip });
      }
      const { length, sentAt, answeredAt } = inFlight.shift();
      now = answeredAt;
      delivered += length;
      window.answered(sentAt, now, true);
    }
    const median = waits.sort((a, b) => a - b)[waits.length >> 1];
    assert.ok(delivered / now > 0.7 * bytesPerMs && median < 0.1 * roundTrip, `${delivered / now} kB/s, ${median} ms`);
  });
}

test("without input the window opens despite jitter, and with input it drops its queue at once", () => {
  const window = new DelayWindow();
  window.answered(0, 4, false);
  for (let now = 4; now < 1000; now += 12) window.answered(now, now + 12, true);
  const idleSize = window.size;
  assert.ok(idleSize > 400_000, `${idleSize}`);
  window.setInteractive(true);
  assert.equal(window.size, idleSize / 2);
});
