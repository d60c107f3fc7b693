import assert from "node:assert/strict";
import { test } from "node:test";
import { Damage } from "../src/codec/damage.ts";
import type { UpdateDecoder } from "../src/codec/decoder.ts";
import { Codec } from "../src/codec/format.ts";
import type { SoundDecoder } from "../src/sound/decoder.ts";
import { encode } from "../src/wire/messages.ts";
import { Pipeline } from "../src/worker/pipeline.ts";
import { DOT, delta, FEATURES, keyframe, MONITORS, OPTIONS, Rig, update, WATCH, WELCOME } from "./rig.ts";
import { message, record, Script } from "./support.ts";

test("queued updates are painted and acked once, and a still screen sends nothing", async (context) => {
  const rig = await Rig.live(context);
  await rig.receive(delta(2), delta(3), delta(4));
  await rig.wait(3_600_000);
  assert.deepEqual(rig.paints, [1, 4]);
  rig.assertSent(encode.ack(7, 3));
});

test("while sound plays, a picture waits for it or for the next picture, and is acked at once", async (context) => {
  const rig = await Rig.live(context);
  rig.client.sound = { pictureDelayMs: 20 } as SoundDecoder;
  await rig.receive(delta(2));
  rig.assertSent(encode.ack(7, 1));
  await rig.wait(19);
  assert.deepEqual(rig.paints, [1]);
  await rig.wait(1);
  await rig.receive(delta(3));
  await rig.receive(delta(4));
  assert.deepEqual(rig.paints, [1, 2, 3]);
  await rig.wait(20);
  assert.deepEqual(rig.paints, [1, 2, 3, 4]);
});

test("a frame of video waits for its sound too", async (context) => {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  context.mock.method(performance, "now", () => 1000);
  const decoder = { hadVideo: true, damage: new Damage(), decode: async () => ({}) } as unknown as UpdateDecoder;
  const paint = context.mock.fn();
  const pipeline = new Pipeline(decoder, { paint }, { finished() {}, painted() {}, failed: assert.ifError });
  pipeline.push(new Script().keyframe(8, 8));
  await pipeline.run(20);
  assert.equal(paint.mock.callCount(), 0);
  context.mock.timers.tick(20);
  assert.equal(paint.mock.callCount(), 1);
});

test("a silent WebTransport falls back to WebSocket, and the next attempt starts with WebSocket", async (context) => {
  const rig = new Rig(context);
  await rig.wait(1499);
  const silent = rig.socket;
  assert.deepEqual(rig.dialled, ["WebTransport"]);
  await rig.wait(1);
  silent.closed(0, "");
  rig.socket.opened();
  rig.assertSent(encode.hello("box", "t", "viewer", ""));
  await rig.receive(WELCOME);
  assert.equal(rig.state.transport, "WebSocket");
  assert.match(rig.state.fallback ?? "", /UDP may be blocked/);
  for (let attempt = 0; attempt < 2; attempt++) {
    rig.socket.closed(1006, "");
    await rig.wait(1000);
  }
  assert.deepEqual(rig.dialled, ["WebTransport", "WebSocket", "WebSocket", "WebTransport"]);
});

for (const [code, reason, phase, problem] of [
  [4001, "token_expired", "failed", "token_expired"],
  [4001, "", "failed", "token_invalid"],
  [4001, "token_missing", "reconnecting", "token_missing"],
  [4002, "", "failed", "protocol_violation"],
  [4003, "relay_full", "reconnecting", "relay_full"],
  [4000, "", "reconnecting", "connection_lost"],
] as const) {
  test(`close ${code} "${reason}" leaves the viewer ${phase}`, async (context) => {
    const rig = await Rig.live(context);
    rig.socket.closed(code, reason);
    await rig.wait(500);
    assert.deepEqual([rig.state.phase, rig.state.problem?.code], [phase, problem]);
    assert.equal(rig.dialled.length, phase === "failed" ? 1 : 2);
  });
}

test("relay_stopping stays on display only until the relay has answered again", async (context) => {
  const rig = await Rig.live(context);
  const failToReach = async () => {
    await rig.wait(1400);
    for (const _ of ["WebTransport", "WebSocket"]) rig.socket.closed(1006, "");
  };
  rig.socket.closed(4000, "relay_stopping");
  await failToReach();
  assert.deepEqual(rig.dialled, ["WebTransport", "WebTransport", "WebSocket"]);
  assert.equal(rig.state.problem?.code, "relay_stopping");
  await rig.wait(1400);
  await rig.receive(WELCOME);
  rig.socket.closed(1006, "");
  await rig.wait(600);
  await failToReach();
  assert.equal(rig.state.problem?.code, "relay_unreachable");
});

test("share_ended stays on display when the share's own relay stops too", async (context) => {
  const rig = await Rig.live(context);
  await rig.receive(message(3, "share_ended", "Sharing has ended.", "", 0));
  rig.socket.closed(4000, "relay_stopping");
  await rig.wait(1400);
  for (const _ of ["WebTransport", "WebSocket"]) rig.socket.closed(1006, "");
  assert.deepEqual([rig.state.phase, rig.state.problem?.code], ["reconnecting", "share_ended"]);
  assert.match(rig.state.problem?.message ?? "", /and the relay is down/);
});

test("a rejected token shows the relay's message and is not retried", async (context) => {
  const rig = new Rig(context);
  await rig.receive(message(3, "token_expired", "Too late.", "Ask again.", 1));
  await rig.wait(60_000);
  rig.client.connect();
  assert.deepEqual(rig.state.problem, { code: "token_expired", message: "Too late.", hint: "Ask again." });
  assert.deepEqual(rig.dialled, ["WebTransport"]);
});

test("a problem lasts until the next Monitors, and the Watch is not repeated", async (context) => {
  const rig = await Rig.live(context);
  await rig.receive(message(3, "node_offline", "Gone.", "", 0));
  assert.equal(rig.state.phase, "waiting");
  await rig.receive(MONITORS);
  assert.deepEqual([rig.state.phase, rig.state.problem], ["live", null]);
  rig.assertSent();
});

test("a hidden viewer stops watching, and still acks what was on its way", async (context) => {
  const rig = await Rig.live(context);
  rig.client.setOptions({ ...OPTIONS, visible: false });
  await rig.receive(delta(2));
  rig.client.setOptions(OPTIONS);
  await rig.receive(delta(3), keyframe(4));
  rig.assertSent(encode.unwatch(7), encode.ack(7, 1), WATCH, encode.ack(7, 2));
  assert.deepEqual(rig.paints, [1, 4]);
});

test("a monitor is chosen by name, and a missing one falls back to the primary", async (context) => {
  const rig = await Rig.live(context);
  rig.client.setOptions({ ...OPTIONS, monitor: "gone" });
  assert.deepEqual([rig.state.monitor?.name, rig.state.missingMonitor], ["right", "gone"]);
  rig.client.setOptions({ ...OPTIONS, monitor: "left", preset: "sharp" });
  rig.assertSent(encode.unwatch(7), encode.watch(6, "sharp", 3 | FEATURES));
  assert.equal(rig.state.phase, "waiting");
});

test("a damaged update starts again from a keyframe, at once and then with back-off", async (context) => {
  const rig = await Rig.live(context);
  const damaged = update(new Script().fill(DOT, [9, 0, 0]).op(99).update());
  await rig.receive(damaged, delta(2));
  rig.assertSent(encode.ack(7, 2), WATCH);
  await rig.receive(keyframe(3), damaged);
  rig.assertSent(encode.ack(7, 2));
  assert.equal(rig.state.problem?.code, "decode_failed");
  await rig.wait(1000);
  rig.assertSent(WATCH);
  await rig.receive(keyframe(4));
  assert.deepEqual([rig.state.phase, rig.paints], ["live", [1, 4]]);
});

test("a codec that fails is dropped", async (context) => {
  const rig = await Rig.live(context);
  await rig.receive(update(new Script().video(Codec.h264, true, DOT, Uint8Array.of(0), [DOT]).update()));
  rig.assertSent(encode.ack(7, 1), encode.watch(7, "", Codec.vp8 | FEATURES));
});

test("a fence outlives a reconnection, and resolves once the exact picture is painted", async (context) => {
  const rig = await Rig.live(context);
  let reached = false;
  void rig.client.fence().then(() => {
    reached = true;
  });
  rig.assertSent(encode.fence(7, 1));
  rig.socket.closed(4000, "");
  await rig.wait(500);
  await rig.receive(WELCOME, MONITORS, keyframe(2));
  rig.assertSent(WATCH, encode.fence(7, 2), encode.ack(7, 1));
  await rig.receive(message(11, 7, 2, 0));
  assert.equal(reached, false);
  await rig.receive(delta(3), message(11, 7, 2, 1));
  assert.deepEqual([reached, rig.paints], [true, [1, 2, 3]]);
});

test("stats combine the relay's figures with the viewer's", async (context) => {
  const rig = await Rig.live(context);
  const asked = rig.client.stats();
  rig.assertSent(encode.statsRequest(7));
  await rig.receive(message(15, 7, 0, 2500, 3));
  const { frames, delayMs, roundTripMs, viewers } = await asked;
  assert.deepEqual([frames, delayMs, roundTripMs, viewers], [1, null, 2.5, 3]);
});

test("small monitors cannot send pictures that are too large together", async (context) => {
  const rig = new Rig(context);
  const monitors = [1, 2, 3].map((id) => record(id, `m${id}`, 16 * id, 0, 8, 8, 100, 0));
  rig.client.setOptions({ ...OPTIONS, monitor: "all" });
  await rig.receive(WELCOME, message(4, "x11", 3, ...monitors));
  const huge = (monitor: number) => update(new Script().keyframe(8192, 8192), monitor);
  await rig.receive(huge(1), huge(1), huge(2));
  assert.notEqual(rig.state.phase, "failed");
  await rig.receive(huge(3));
  assert.deepEqual([rig.state.phase, rig.state.problem?.code], ["failed", "protocol_violation"]);
});

test("an unfinished update that the relay discards is neither painted nor acked", async (context) => {
  const rig = await Rig.live(context);
  await rig.receive(message(8, 0, 7, 2, 0, Uint8Array.of(3, 1, 1)), message(8, 0, 7, 8, 0, new Uint8Array()));
  rig.assertSent();
  await rig.receive(keyframe(2));
  rig.assertSent(encode.ack(7, 1));
  assert.deepEqual(rig.paints, [1, 2]);
});

test("the frame rate of several monitors is that of the busiest", async (context) => {
  const rig = await Rig.live(context);
  rig.client.setOptions({ ...OPTIONS, monitor: "all" });
  await rig.receive(delta(2));
  const framesPerSecond = async () => {
    const stats = rig.client.stats();
    await rig.wait(2000);
    return (await stats).framesPerSecond;
  };
  const alone = await framesPerSecond();
  await rig.receive(update(new Script().fill(DOT, [9, 0, 0]).keyframe(8, 8), 6));
  assert.deepEqual(rig.paints, [1, 2, 9]);
  assert.ok(alone > 0);
  assert.equal(await framesPerSecond(), alone);
});
