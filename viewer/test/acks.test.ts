import assert from "node:assert/strict";
import { test } from "node:test";
import { AckScheduler } from "../src/worker/acks.ts";

test("only the acks of small, isolated updates are deferred, and only briefly", (context) => {
  context.mock.timers.enable({ apis: ["setTimeout", "Date"] });
  context.mock.method(performance, "now", () => Date.now());
  const sent: number[][] = [];
  const acks = new AckScheduler((...ack) => sent.push(ack));
  const play = (gapMs: number, ...sizes: number[]) => {
    for (const bytes of sizes) {
      context.mock.timers.tick(gapMs);
      acks.arrived(bytes);
      context.mock.timers.tick(2);
      acks.painted();
    }
    return sent.splice(0).map(([count]) => count);
  };
  assert.deepEqual(play(90, 20, 20, 20, 20, 20, 20, 5000), [1, 4, 2]);
  assert.deepEqual(play(10, 20, 20), [1, 1]);
  assert.deepEqual(play(90, 20), []);
  context.mock.timers.tick(400);
  assert.deepEqual(sent, [[1, 2, 400]]);
});
