import assert from "node:assert/strict";
import { test } from "node:test";
import { NO_CONTROL } from "../src/control.ts";
import { parseTime } from "../src/player/position.ts";
import { RecordingRenderer } from "../src/player/renderer.ts";
import type { Media } from "../src/worker/media.ts";

test("a time in a link is read as the player shows it, and as `export --at` takes it", () => {
  for (const text of ["74", "74.0", "74,0", "1:14", "0:01:14", "74s", "1m14s", "1m 14s"])
    assert.equal(parseTime(text), 74_000, text);
  assert.equal(parseTime("1h"), 3_600_000);
  for (const text of ["", "soon", "-5", "1:2:3:4", "1..2s"]) assert.equal(parseTime(text), 0, text);
});

test("a gap has no holder, and the terminal stays when its node leaves", async () => {
  const renderer = new RecordingRenderer("box", {} as Media);
  const shown = () => {
    const { holder, hasTerminal } = renderer.show().state;
    return [holder?.name, hasTerminal];
  };
  const holder = { id: 1, name: "Ada", role: "controller" } as const;
  await renderer.apply({ kind: "monitors", source: "none", monitors: [] });
  const allowed = { ...NO_CONTROL.allowed, terminal: true };
  await renderer.apply({ kind: "control", lock: { ...NO_CONTROL, holder, allowed } });
  assert.deepEqual(shown(), ["Ada", true]);
  await renderer.apply({ kind: "problem", problem: { code: "node_offline", message: "", hint: "" }, fatal: false });
  assert.deepEqual(shown(), [undefined, true]);
  await renderer.apply({ kind: "control", lock: NO_CONTROL });
  assert.deepEqual(shown(), [undefined, true]);
});
