import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import type { Bytes } from "../src/wire/bytes.ts";
import { encode, type Message, type Shard } from "../src/wire/messages.ts";
import { BlockReceiver } from "../src/worker/blocks.ts";
import { message, noise, seeded } from "./support.ts";

/** Splits an update as `docs/protocol.md` says. */
function shardsOf(block: number, update: Bytes, followsBlock = false): Shard[] {
  const frame = message(8, 0, 7, 0, 0, update);
  const count = Math.ceil(frame.length / 1120);
  const size = Math.max(600, Math.ceil(frame.length / count));
  const groups = Math.ceil(count / 10);
  const shards = Array.from({ length: count + groups }, () => new Uint8Array(size));
  for (const [at, byte] of frame.entries()) {
    const index = Math.floor(at / size);
    shards[index][at % size] = byte;
    shards[count + (index % groups)][at % size] ^= byte;
  }
  return shards.map((data, index) => ({ block, length: frame.length, index, followsBlock, data }));
}

function start(context: TestContext) {
  context.mock.timers.enable({ apis: ["setTimeout"] });
  const received: unknown[] = [];
  const sent: Bytes[] = [];
  const receiver = new BlockReceiver(
    (each) => received.push(each.kind === "update" ? each.data : each.kind),
    (bytes) => sent.push(bytes),
  );
  const stream = (each: Message) => receiver.onStreamMessage(each, 1);
  const mark = (block: number) => stream({ kind: "blockMarker", block });
  const arrive = (shards: Shard[], lost: number[] = []) => {
    for (const shard of shards) if (!lost.includes(shard.index)) receiver.onShard(shard);
  };
  return { received, sent, stream, mark, arrive };
}

test("a lost shard in each group is restored without a request, and every eighth block is acked", (context) => {
  const { received, sent, mark, arrive } = start(context);
  const random = seeded(1);
  for (let block = 0; block < 32; block++) {
    const update = noise(random, 23_000 + random(10_000));
    mark(block);
    arrive(shardsOf(block, update), [block % 18, (block % 18) + 1, (block % 18) + 2]);
    assert.deepEqual(received.splice(0), [update]);
  }
  context.mock.timers.tick(1000);
  assert.deepEqual(
    sent,
    [8, 16, 24, 32].map((delivered) => encode.blockAck(delivered)),
  );
});

test("a block keeps its place in the stream, and needs no marker right after another block", (context) => {
  const { received, stream, mark, arrive } = start(context);
  const updates = [1150, 4000, 5000].map((length) => noise(seeded(length), length));
  for (const [block, update] of updates.entries()) arrive(shardsOf(block, update, block === 1));
  assert.deepEqual(received, []);
  mark(0);
  assert.deepEqual(received, updates.slice(0, 2));
  mark(1);
  stream({ kind: "discard", monitor: 7 });
  mark(2);
  assert.deepEqual(received.slice(2), ["discard", updates[2]]);
});

test("what parity cannot restore is requested once: at the last shard, at a later block, or after a wait", (context) => {
  const { received, sent, stream, mark, arrive } = start(context);
  const update = noise(seeded(1), 5000);
  const blocks = [0, 1, 2, 3].map((block) => shardsOf(block, update));
  for (const block of blocks.keys()) mark(block);
  stream({ kind: "discard", monitor: 7 });
  arrive(blocks[0], [1, 3]);
  assert.deepEqual(sent.splice(0), [encode.blockAck(0, 0, 0b1010)]);
  arrive(blocks[2], [4, 5]);
  assert.deepEqual(sent.splice(0), [encode.blockAck(0, 1, 2 ** 32 - 1)]);
  context.mock.timers.tick(1000);
  assert.deepEqual(sent.splice(0), [encode.blockAck(0, 2, 0b10000), encode.blockAck(0, 3, 2 ** 32 - 1)]);
  assert.deepEqual(received, []);
  for (const shards of blocks.toReversed()) arrive(shards, [5]);
  assert.deepEqual([received, sent], [[update, update, update, update, "discard"], []]);
});

for (const [name, change, error] of [
  ["a block beyond the window", { block: 32 }, /unacked/],
  ["an empty block", { length: 0 }, /empty or too long/],
  ["a long block", { length: 35_841 }, /empty or too long/],
  ["a shard beyond its block", { index: 2 }, /does not fit/],
  ["a short shard", { data: new Uint8Array(1) }, /does not fit/],
  ["a block of another message", {}, /holds no update/],
] as const) {
  test(`${name} is refused`, (context) => {
    const data = new Uint8Array(600);
    data.set(message(16));
    const shard = { block: 0, length: 2, index: 0, followsBlock: true, data, ...change };
    assert.throws(() => start(context).arrive([shard]), error);
  });
}
