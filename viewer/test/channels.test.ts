import assert from "node:assert/strict";
import { test } from "node:test";
import { encode } from "../src/wire/messages.ts";
import { OPTIONS, Rig, WELCOME } from "./rig.ts";
import { message, record } from "./support.ts";

const CHAT = record("chat", 3, 1, 2, "picture", 0, 0);
const LOG = record("log", 1, 2, 4, "exec", 1, 0);
const HI = Uint8Array.of(104, 105);

const channels = (...declared: Uint8Array[]) => message(50, declared.length, ...declared);
const channelData = (id: number, flags = 0) => message(51, id, 0, flags, HI);
const names = (rig: Rig) => rig.state.channels.map(({ name }) => name);

function subscribe(rig: Rig, historyBytes: Record<string, number>): void {
  rig.client.setOptions({ ...OPTIONS, subscriptions: new Map(Object.entries(historyBytes)) });
}

function delivered(rig: Rig) {
  return rig.events.splice(0).filter((event) => event.type === "channelMessage");
}

for (const [claims, expected] of [
  [{ role: "viewer" }, ["chat"]],
  [{ role: "viewer", scopes: ["exec"] }, ["log", "chat"]],
  [{ role: "controller" }, ["log", "chat"]],
  [{ role: "agent", without: ["picture"] }, ["log"]],
]) {
  test(`a token with ${JSON.stringify(claims)} sees the channels ${expected}`, async (context) => {
    const rig = new Rig(context, `a.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.c`);
    await rig.receive(WELCOME, channels(LOG, CHAT, record("later", 1, 1, 1, "")));
    assert.deepEqual(names(rig), expected);
  });
}

test("a subscription made before connecting is renewed at each Channels, under the channel's new id", async (context) => {
  const rig = new Rig(context);
  subscribe(rig, { chat: 0, absent: 0 });
  await rig.receive(WELCOME);
  rig.assertSent();
  await rig.receive(channels(LOG, CHAT));
  rig.assertSent(encode.subscribe(1, true, 0));
  await rig.receive(channels());
  assert.deepEqual(names(rig), []);
  await rig.receive(channels(CHAT));
  rig.assertSent(encode.subscribe(0, true, 0));
});

test("only changes to the subscriptions are sent", async (context) => {
  const rig = new Rig(context);
  await rig.receive(WELCOME, channels(LOG, CHAT));
  subscribe(rig, { chat: 0 });
  subscribe(rig, { chat: 0, log: 4096 });
  subscribe(rig, { log: 4096 });
  rig.assertSent(encode.subscribe(1, true, 0), encode.subscribe(0, true, 4096), encode.subscribe(1, false, 0));
});

test("a message is acked by its weight once the host has it, and carries the snapshot flags", async (context) => {
  const rig = new Rig(context);
  subscribe(rig, { chat: 0 });
  await rig.receive(WELCOME, channels(LOG, CHAT), channelData(1, 3), channelData(1, 6), channelData(1, 8));
  rig.assertSent(encode.subscribe(1, true, 0));
  const received = delivered(rig);
  assert.deepEqual(
    received.map(({ message }) => message),
    [
      { channel: "chat", data: HI, isSnapshot: true, isSnapshotStart: true, isSnapshotEnd: false },
      { channel: "chat", data: HI, isSnapshot: true, isSnapshotStart: false, isSnapshotEnd: true },
      { channel: "chat", data: HI, isSnapshot: false, isSnapshotStart: false, isSnapshotEnd: false },
    ],
  );
  rig.client.ackChannelMessage(received[0].receipt);
  rig.assertSent(encode.channelAck(1, 18));
});

test("a message without a subscription is acked and not delivered", async (context) => {
  const rig = new Rig(context);
  await rig.receive(WELCOME, channels(CHAT), channelData(0), channelData(5));
  rig.assertSent(encode.channelAck(0, 18), encode.channelAck(5, 18));
  assert.deepEqual(delivered(rig), []);
});

test("a lost connection clears the channels, and its messages are not acked on the next", async (context) => {
  const rig = new Rig(context);
  subscribe(rig, { chat: 0 });
  await rig.receive(WELCOME, channels(CHAT), channelData(0));
  rig.socket.closed(4000, "");
  assert.deepEqual(names(rig), []);
  await rig.wait(500);
  await rig.receive(WELCOME, channels(CHAT));
  rig.client.ackChannelMessage(delivered(rig)[0].receipt);
  rig.assertSent(encode.subscribe(0, true, 0), encode.subscribe(0, true, 0));
});

test("a message is sent under its channel's id, or refused if there is no such channel", async (context) => {
  const rig = new Rig(context);
  rig.client.sendOnChannel("chat", HI);
  await rig.receive(WELCOME, channels(LOG, CHAT));
  rig.client.sendOnChannel("chat", HI);
  rig.client.sendOnChannel("absent", HI);
  rig.assertSent(channelData(1));
  const codes = rig.events.map((event) => event.type === "refused" && event.problem.code);
  assert.deepEqual(codes, ["channel_unavailable", "channel_unavailable"]);
});
