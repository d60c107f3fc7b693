import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { type Bytes, Reader, Writer } from "../src/wire/bytes.ts";
import { Deframer, MAX_MESSAGE_LENGTH } from "../src/wire/framing.ts";
import { encode, parseMessage } from "../src/wire/messages.ts";
import { UpdateAssembler } from "../src/worker/assembler.ts";
import { noise, record, seeded, zigzag } from "./support.ts";

test("numbers survive the wire", () => {
  for (const value of [0, 1, 127, 128, 16_383, 16_384, 2 ** 31, 2 ** 32 + 5, 2 ** 52]) {
    assert.equal(new Reader(record(value)).uint(), value);
  }
  for (const value of [0, -1, 1, -64, 64, -(2 ** 31)]) assert.equal(new Reader(record(zigzag(value))).sint(), value);
  assert.deepEqual([...record(300)], [0xac, 0x02]);
  assert.throws(() => new Reader(new Uint8Array(11).fill(0x80)).uint(), /longer than 10 bytes/);
});

test("messages come out the same wherever the stream is cut", () => {
  const random = seeded(1);
  const bodies = [1, 127, 128, 5, 70_000, MAX_MESSAGE_LENGTH, 2].map((length) => noise(random, length));
  const stream = record(...bodies);
  for (const longest of [1, 3, 200, 100_000, 2 * stream.length]) {
    const seen: Bytes[] = [];
    const deframer = new Deframer((body) => seen.push(body));
    for (let at = 0, step = 0; at < stream.length; at += step) {
      step = random(longest + 1);
      deframer.push(stream.subarray(at, at + step));
    }
    assert.deepEqual(seen, bodies);
  }
});

test("a bad length is refused before its message comes", () => {
  const push = (bytes: Bytes) => () => new Deframer(() => assert.fail("delivered")).push(bytes);
  assert.throws(push(record(MAX_MESSAGE_LENGTH + 1)), /longer than/);
  assert.throws(push(record(0)), /empty/);
  assert.throws(push(new Uint8Array(10).fill(0x80)), /never ends/);
});

test("fields that a later release adds are ignored, and missing ones are zero", () => {
  const wide = record(7, "DP-1", zigzag(-1920), zigzag(8), 1920, 1080, 150, 1, "later");
  assert.deepEqual(parseMessage(record(4, "x11", 2, wide, record(9, "東"), 99)), {
    kind: "monitors",
    source: "x11",
    monitors: [
      { id: 7, name: "DP-1", x: -1920, y: 8, width: 1920, height: 1080, scale: 150, primary: true },
      { id: 9, name: "東", x: 0, y: 0, width: 0, height: 0, scale: 0, primary: false },
    ],
  });
  assert.deepEqual(parseMessage(record(3, "node_offline")), {
    kind: "problem",
    problem: { code: "node_offline", message: "", hint: "" },
    fatal: false,
  });
  assert.equal(parseMessage(record(100, 1, 2, 3)), null);
});

test("an update's fields are read in order", () => {
  const data = Uint8Array.of(1, 2);
  assert.deepEqual(parseMessage(record(8, 5, 6, 3, 40, data)), { kind: "update", monitor: 6, more: true, data });
});

for (const [name, body, error] of [
  ["a kind for nodes", record(34, 1), /not for a viewer/],
  ["a Subscribe", record(52, 1, 1, 0), /not for a viewer/],
  ["a long text", record(2, "x".repeat(8193)), /longer than 8192/],
  ["a text that is not UTF-8", record(2, Uint8Array.of(0xff)), /not UTF-8/],
  ["a text cut short", record(2, 9, 65), /ends too early/],
  ["a long list", record(4, "", 65), /more than 64/],
  ["a list cut short", record(4, "", 2, record(1)), /ends too early/],
  ["a bool of 2", record(11, 1, 1, 2), /not a bool/],
  ["a large pointer", record(13, 257, 1, 0, 0, new Uint8Array(1028)), /too large/],
  ["a pointer without its pixels", record(13, 2, 2, 0, 0, new Uint8Array(15)), /do not match/],
] as const) {
  test(`${name} is refused`, () => assert.throws(() => parseMessage(body), error));
}

test("what a viewer sends matches the specification", () => {
  assert.deepEqual([...encode.hello("n", "tk", "agent", "")], [10, 1, 1, 2, 1, 110, 2, 116, 107, 0, 0]);
  assert.deepEqual([...encode.controlRequest("hand-over", 9)], [3, 21, 6, 9]);
  const inputs = encode.input([
    { type: "scroll", right: 0, down: -1 },
    { type: "button", button: "right", isDown: true },
  ]);
  assert.deepEqual([...inputs], [11, 22, 0, 2, 3, 3, 0, 1, 3, 2, 3, 1]);
  assert.deepEqual([...encode.watch(2, "", 7)], [4, 5, 2, 0, 7]);
  assert.deepEqual([...encode.ack(2, 300, 0.009, 0.001)], [6, 7, 2, 0xac, 2, 9, 1]);
});

test("parts are joined for each monitor apart", () => {
  const assembler = new UpdateAssembler();
  assert.equal(assembler.push(1, Uint8Array.of(0, 1), true), null);
  assert.deepEqual(assembler.push(2, Uint8Array.of(9), false), Uint8Array.of(9));
  assert.deepEqual(assembler.push(1, Uint8Array.of(2), false), Uint8Array.of(0, 1, 2));
  assert.deepEqual(assembler.push(1, Uint8Array.of(3), false), Uint8Array.of(3));
});

test("an update is capped by its monitor, or by the size that its keyframe gives", () => {
  const half = new Uint8Array(2 ** 19);
  const feed = (first: Bytes) => {
    const assembler = new UpdateAssembler();
    assembler.allow(100, 100);
    for (const part of [first, half, half]) assembler.push(0, part, true);
    return assembler.push(0, half, false);
  };
  assert.throws(() => feed(new Uint8Array(8)), /too large/);
  assert.equal(feed(new Writer().uint(3).uint(1000).uint(1000).raw([0, 0, 0]).finish())?.length, 8 + 3 * 2 ** 19);
});

test("the committed messages are read, and written, as the Rust side does", () => {
  const lines = readFileSync(new URL("../../protocol/vectors/messages.txt", import.meta.url), "utf8").split("\n");
  const vectors = lines.slice(1, -1).map((line) => Uint8Array.from(Buffer.from(line.split(" ")[0], "hex")));
  const body = (kind: number) => vectors.find((each) => each[1] === kind)?.subarray(1) ?? assert.fail(`no ${kind}`);
  const problem = (code: string) => ({ code, message: "Why.", hint: "Fix." });
  const bot = { id: 5, name: "bot", role: "agent" };
  const read: Record<number, object> = {
    2: { node: "desk", expires: 1_800_000_000, presets: [{ name: "sharp", widest: 1280, fps: 8 }], id: 4 },
    3: { problem: problem("paused"), fatal: true },
    8: { monitor: 1, more: true, data: Uint8Array.of(0, 255) },
    9: { monitor: 1, preset: "native", encoder: "x264enc" },
    11: { monitor: 1, id: 6, exact: true },
    12: { position: { x: -3, y: 700, visible: true } },
    13: { shape: { width: 2, height: 1, hotX: 1, hotY: 0, pixels: Uint8Array.of(0, 1, 2, 3, 4, 5, 6, 7) } },
    15: { monitor: 1, delay: 9000, roundTrip: 300, viewers: 2 },
    18: { problem: problem("not_allowed") },
    19: { monitor: 1, preset: "smooth", highest: "sharp", reason: problem("link_slow") },
    23: { problem: problem("out_of_bounds") },
    25: { output: { isFresh: true, columns: 80, rows: 24, data: Uint8Array.of(36, 32) } },
    29: { activity: { number: 12, by: bot, kind: "run", subject: "ls", stage: "finished", exitCode: 2 } },
    30: { isOn: true },
    31: { token: "a.b.c" },
    55: { name: "Ada" },
    56: { names: ["Ada"] },
    49: { names: ["copy-detection"] },
    50: {
      channels: [
        {
          name: "chat",
          direction: "both",
          delivery: "broadcast",
          scope: "picture",
          needsControl: false,
          isRecorded: true,
          isBulk: false,
        },
      ],
    },
    51: {
      message: {
        id: 1,
        isDatagram: false,
        payload: { data: Uint8Array.of(104, 105), isSnapshot: false, isSnapshotStart: false, isSnapshotEnd: false },
      },
    },
  };
  for (const [kind, fields] of Object.entries(read)) {
    assert.deepEqual({ ...parseMessage(body(Number(kind))), kind }, { ...fields, kind });
  }
  const control = parseMessage(body(20));
  assert.deepEqual(control?.kind === "control" && control.lock.lastRelease, { holder: bot, reason: "handed-over" });
  const written = [
    encode.hello("desk", "a.b.c", "agent", "bot"),
    encode.watch(1, "sharp", 7),
    encode.unwatch(1),
    encode.ack(1, 300, 0.009, 0.002),
    encode.fence(1, 6),
    encode.statsRequest(1),
    encode.refresh(1),
    encode.terminalAck(18),
    encode.session("key"),
    encode.leave(),
    encode.subscribe(1, true, 0),
    encode.channelAck(1, 18),
  ];
  for (const bytes of written) assert.deepEqual(bytes.subarray(1), body(bytes[1]));
});
