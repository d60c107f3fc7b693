import assert from "node:assert/strict";
import { test } from "node:test";
import { isChord, keyInputs, textInputs } from "../src/element/keys.ts";
import { moveTo } from "../src/element/layout.ts";

const event = (key: string, code: string, ...held: string[]) => ({
  key,
  code,
  shiftKey: held.includes("Shift"),
  ctrlKey: held.includes("Control"),
  altKey: held.includes("Alt"),
  metaKey: held.includes("Meta"),
  getModifierState: (name: string) => held.includes(name),
});

const pressed = (isApple: boolean, ...facts: Parameters<typeof event>) =>
  keyInputs(event(...facts), true, isApple)
    .map((input) => (input.type === "key" ? `${input.isDown ? "+" : "-"}${input.key}` : Object.values(input)[1]))
    .join(" ");

test("AltGr and Option make characters, and are no part of a chord", () => {
  assert.equal(pressed(false, "@", "KeyQ", "Control", "Alt", "AltGraph"), "0 +@");
  assert.equal(pressed(false, "AltGraph", "AltRight", "Control", "Alt", "AltGraph"), "0");
  assert.equal(pressed(false, "\\", "Minus", "Control", "AltGraph"), "2 +\\");
  assert.equal(pressed(false, "t", "KeyT", "Control", "Alt"), "6 +t");
  assert.equal(pressed(true, "ç", "KeyC", "Alt"), "0 +ç");
  assert.equal(pressed(true, "ArrowLeft", "ArrowLeft", "Alt"), "4 +ArrowLeft");
});

test("under Command a key is let go at once, since its key-up never comes", () => {
  assert.equal(pressed(true, "c", "KeyC", "Meta"), "8 +c -c");
  assert.equal(pressed(true, "Meta", "MetaLeft", "Meta"), "+Meta 8");
  assert.deepEqual(keyInputs(event("Meta", "MetaLeft"), false, true)[1], { type: "release-all" });
});

test("the chord that pastes is known under any layout", () => {
  const chords = [event("v", "Period", "Control"), event("м", "KeyV", "Control"), event("k", "KeyV", "Control")];
  assert.deepEqual(
    chords.map((chord) => isChord(chord, "v", false)),
    [true, true, false],
  );
});

test("a long text is cut between characters", () => {
  assert.deepEqual(textInputs("😀".repeat(1025)), [
    { type: "text", text: "😀".repeat(1024) },
    { type: "text", text: "😀" },
  ]);
});

test("a point is addressed by its monitor and that monitor's own pixels", () => {
  const monitor = (id: number, x: number, width: number, height: number) => ({
    id,
    name: "",
    x,
    y: 0,
    width,
    height,
    scale: 100,
    primary: false,
  });
  const panes = [monitor(4, -600, 600, 500), monitor(7, 0, 400, 200)].map((each) => ({ monitor: each, picture: null }));
  const at = (across: number, down: number) => moveTo(across, down, { monitor: monitor(-1, -600, 1000, 500), panes });
  assert.deepEqual(at(0.7, 0.1), [{ type: "move", monitor: 7, x: 100, y: 50 }]);
  assert.deepEqual(at(-0.2, 1.5), [{ type: "move", monitor: 4, x: 0, y: 499 }]);
  assert.deepEqual(at(0.7, 0.9), []);
});
