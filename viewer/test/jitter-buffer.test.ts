import assert from "node:assert/strict";
import { test } from "node:test";
import { JitterBuffer } from "../src/sound/jitter-buffer.ts";

const PACKET = 480;
const QUANTUM = 128;
const samples = () => new Float32Array(PACKET).fill(0.5);

/** Plays `seconds` of a tone whose packets arrive at `arrival(index)`, in frames. Returns what each second was like. */
function play(seconds, arrival) {
  const buffer = new JitterBuffer();
  const output = [new Float32Array(QUANTUM), new Float32Array(QUANTUM)];
  const report = Array.from({ length: seconds }, () => ({ gaps: 0, maxDelayMs: 0 }));
  let index = 0;
  let due = arrival(0);
  for (let now = 0; now < seconds * 48_000; now += QUANTUM) {
    for (; due <= now; due = Math.max(due, arrival(++index)))
      buffer.push({ left: samples(), right: samples(), followsSilence: index === 0 });
    const second = report[Math.floor(now / 48_000)];
    second.maxDelayMs = Math.max(second.maxDelayMs, buffer.depth / 48);
    buffer.pull(output);
    if (output[0].includes(0)) second.gaps++;
  }
  return report;
}

test("the delay follows the jitter up, and down again", () => {
  let seed = 1;
  const jitter = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % (80 * 48);
  };
  const report = play(60, (index) => index * PACKET + (index < 2000 ? jitter() : 0));
  assert.ok(report.slice(3, 20).filter(({ gaps }) => gaps > 0).length <= 3, JSON.stringify(report));
  assert.ok(report[15].maxDelayMs > 60);
  assert.deepEqual(
    report.slice(45).filter(({ gaps, maxDelayMs }) => gaps > 0 || maxDelayMs > 20),
    [],
  );
});

for (const rate of [0.999, 1.001]) {
  test(`a node whose packets come at ${rate} times the interval causes no drift`, () => {
    const report = play(200, (index) => index * PACKET * rate);
    assert.ok(Math.max(...report.map(({ maxDelayMs }) => maxDelayMs)) < 25);
  });
}
