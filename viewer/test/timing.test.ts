import assert from "node:assert/strict";
import { test } from "node:test";
import { Backoff } from "../src/worker/backoff.ts";
import { RateMeter } from "../src/worker/meter.ts";

const delays = (backoff: Backoff, length: number) => Array.from({ length }, () => backoff.failed(0));

test("delays double up to a cap, and jitter takes off up to half", () => {
  assert.deepEqual(delays(new Backoff(() => 1), 5), [500, 1000, 2000, 4000, 4000]);
  assert.deepEqual(delays(new Backoff(() => 0), 3), [250, 500, 1000]);
  assert.equal(delays(new Backoff(() => 1), 2000).at(-1), 4000);
});

test("only a success that lasts resets the delay", () => {
  const backoff = new Backoff(() => 1);
  delays(backoff, 2);
  backoff.succeeded(1000);
  assert.equal(backoff.failed(10_999), 2000);
  backoff.succeeded(20_000);
  assert.equal(backoff.failed(30_000), 500);
});

test("a meter gives a steady rate, and zero after a pause", () => {
  const meter = new RateMeter();
  for (let now = 0; now < 5000; now += 20) meter.add(1, now);
  assert.equal(meter.perSecond(5000), 50);
  assert.equal(meter.perSecond(7000), 0);
  assert.equal(meter.perSecond(1e12), 0);
  assert.equal(meter.total, 250);
});
