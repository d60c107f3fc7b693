import assert from "node:assert/strict";
import { test } from "node:test";
import { type Input, Modifier } from "../src/control.ts";
import { click } from "../src/element/touch.ts";
import { StickyModifiers } from "../src/page/sticky-modifiers.ts";

const keys = (text: string): Input[] => [{ type: "terminal-keys", bytes: new TextEncoder().encode(text) }];

function latched(bits: number): StickyModifiers {
  const modifiers = new StickyModifiers(() => undefined);
  modifiers.set(bits);
  return modifiers;
}

test("in the terminal a modifier changes one key, and lets a mouse report pass", () => {
  for (const [bits, typed, sent] of [
    [Modifier.control, "c", "\x03"],
    [Modifier.control, "\x1bOD", "\x1b[1;5D"],
    [Modifier.alt, "b", "\x1bb"],
    [Modifier.alt | Modifier.control, "H", "\x1b\x08"],
  ] as const) {
    const modifiers = latched(bits);
    assert.deepEqual(modifiers.apply(keys("\x1b[<0;1;1M")), keys("\x1b[<0;1;1M"));
    assert.deepEqual(modifiers.apply(keys(typed)), keys(sent));
    assert.deepEqual(modifiers.apply(keys(typed)), keys(typed));
  }
});

test("a modifier is held around one click", () => {
  const modifiers = latched(Modifier.alt);
  assert.deepEqual(modifiers.apply([...click("left"), ...click("left")]), [
    { type: "modifiers", held: Modifier.alt },
    ...click("left"),
    { type: "modifiers", held: 0 },
    ...click("left"),
  ]);
});
