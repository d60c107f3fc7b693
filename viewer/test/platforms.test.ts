import assert from "node:assert/strict";
import { test } from "node:test";
import { Codec, Feature } from "../src/codec/format.ts";
import { CodecBans } from "../src/worker/codec-bans.ts";
import { isWebKit } from "../src/worker/webtransport.ts";

test("Safari and the browsers of iOS are WebKit, and Chromium and Firefox are not", () => {
  const webKit = "Mozilla/5.0 (iPhone; CPU iPhone OS 26_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko)";
  for (const brand of ["Version/26.5", "CriOS/150.0.0.0", "FxiOS/153.0", "EdgiOS/150.0"]) {
    assert.equal(isWebKit(`${webKit} ${brand} Mobile/15E148 Safari/604.1`), true, brand);
  }
  const blink = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0 Safari/537.36";
  assert.equal(isWebKit(blink), false);
  assert.equal(isWebKit("Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"), false);
});

test("a codec's ban ends, and the next lasts longer", () => {
  const all = Codec.h264 | Codec.vp8 | Feature.fullChroma;
  const bans = new CodecBans(all);
  bans.ban(Codec.h264, 0);
  assert.equal(bans.allowed, Codec.h264 | Codec.vp8);
  bans.ban(Codec.h264, 1000);
  assert.deepEqual([bans.expire(60_999), bans.allowed], [false, Codec.vp8]);
  assert.deepEqual([bans.expire(61_000), bans.allowed], [true, all]);
  bans.ban(Codec.vp8, 61_000);
  assert.deepEqual([bans.expire(300_999), bans.expire(301_000), bans.expire(301_001)], [false, true, false]);
});
