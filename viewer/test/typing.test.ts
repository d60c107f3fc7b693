import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { ClipboardArbiter } from "../src/clipboard/arbiter.ts";
import { NO_CONTROL } from "../src/control.ts";
import { tap } from "../src/element/keys.ts";
import { TypingDetector } from "../src/page/typing.ts";

/** Types a key every 150 ms, where `_` is a pause of 2 s and `!` is Escape. Returns the shortcuts that acted. */
function shortcutsIn(context: TestContext, keys: string): string {
  context.mock.timers.enable({ apis: ["setTimeout", "Date"] });
  context.mock.method(performance, "now", () => Date.now());
  let acted = "";
  const typing = new TypingDetector((key) => {
    acted += key;
  });
  for (const key of `${keys}_`) {
    if (key === "!") typing.reset();
    else if (key === "\n") typing.editingKey();
    else if ("tc".includes(key)) typing.shortcut(key);
    else if (key !== "_") typing.text();
    context.mock.timers.tick(key === "_" ? 2000 : 150);
  }
  context.mock.timers.reset();
  return acted;
}

test("a letter is a shortcut only when it stands alone", (context) => {
  const cases = {
    t: "t",
    cc: "cc",
    "cat x": "",
    "rm -rf t": "",
    "t\n": "",
    tc: "",
    ls_t: "t",
    "ls!!t": "t",
    "!!ctx": "",
  };
  for (const [keys, expected] of Object.entries(cases)) assert.equal(shortcutsIn(context, keys), expected, keys);
});

test("a paste takes the clipboard that was copied to last", () => {
  for (const detectsCopies of [true, false]) {
    const clipboard = new ClipboardArbiter();
    clipboard.update({ control: { ...NO_CONTROL, allowed: { ...NO_CONTROL.allowed, paste: true } }, detectsCopies });
    const paste = (text: string) => clipboard.paste(text, tap("v"))[0].type;
    assert.deepEqual([paste(""), paste("a")], ["key", "paste"]);
    assert.equal(clipboard.beforeRemoteCopy().length, Number(detectsCopies));
    assert.deepEqual([paste("a"), paste("b")], [detectsCopies ? "paste-unless-copied" : "key", "paste"]);
  }
});
