import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { ChannelHub } from "../src/element/channel-hub.ts";
import { FolderClient } from "../src/files/folder.ts";
import { DelayWindow } from "../src/files/window.ts";
import { numbered } from "../src/page/files/transfers.ts";
import { problem } from "../src/problems.ts";
import { INITIAL_STATE } from "../src/state.ts";
import { FILES } from "../src/wire/builtin.ts";
import { record } from "./support.ts";

const [CREATE, WRITE, FINISH, CANCEL] = [4, 5, 6, 7];

/** A client with control, of a node that answers every step but `unanswered`. */
function clientOfNode(unanswered) {
  const steps = [];
  const answer = (id, step) =>
    hub.deliver({ channel: FILES, data: record(id, step === CREATE ? record(6, 0) : record(1)) });
  const hub = new ChannelHub(
    () => undefined,
    (_, [id, , step]) => {
      steps.push(step);
      if (step !== unanswered) queueMicrotask(() => answer(id, step));
    },
  );
  const client = new FolderClient(hub);
  const control = { ...INITIAL_STATE.control, isOffered: true, isMine: true, allowed: { files: true } };
  client.update({ ...INITIAL_STATE, phase: "live", control, channels: [{ name: FILES }] });
  const untilUnanswered = async () => {
    while (!steps.includes(unanswered)) await setImmediate();
  };
  return { client, steps, answer, untilUnanswered };
}

test("an upload can be cancelled until the node is told to finish it", async () => {
  for (const [step, outcome] of [
    [WRITE, "AbortError"],
    [FINISH, "done"],
  ]) {
    const { client, steps, answer, untilUnanswered } = clientOfNode(step);
    const cancellation = new AbortController();
    const upload = client.upload("a", new Blob(["abc"]), { signal: cancellation.signal });
    await untilUnanswered();
    cancellation.abort();
    answer(steps.length, step);
    assert.equal(await upload.then(() => "done").catch((error) => error.name), outcome);
    await setImmediate();
    assert.deepEqual(steps, [CREATE, WRITE, step === WRITE ? CANCEL : FINISH]);
  }
});

test("no transfer, running or queued, goes on after the view has left its node", async () => {
  const { client, steps, untilUnanswered } = clientOfNode(WRITE);
  const transfers = [client.upload("a", new Blob(["abc"])), client.download("b", new WritableStream())];
  await untilUnanswered();
  client.abortAll(problem("node_left"));
  await Promise.all(transfers.map((each) => assert.rejects(each, (error) => error.problem.code === "node_left")));
  await setImmediate();
  assert.deepEqual(steps, [CREATE, WRITE, CANCEL]);
});

test("a number goes before the last extension of the name", () => {
  const paths = ["a.txt", "a.b/c", ".profile", "x/.profile", "a.tar.gz"];
  const expected = ["a (2).txt", "a.b/c (2)", ".profile (2)", "x/.profile (2)", "a.tar (2).gz"];
  assert.deepEqual(
    paths.map((path) => numbered(path, 2)),
    expected,
  );
});

for (const [bytesPerMs, roundTrip] of [
  [250, 80],
  [2500, 40],
  [12_500, 20],
]) {
  test(`at ${bytesPerMs} kB/s and ${roundTrip} ms, a transfer fills the link and not its queue`, () => {
    const window = new DelayWindow();
    window.setInteractive(true);
    window.answered(0, roundTrip, false);
    const inFlight = [];
    const waits = [];
    let [now, freeAt, delivered] = [roundTrip, 0, 0];
    while (now < 20_000) {
      while (inFlight.reduce((sum, { length }) => sum + length, window.partLength) <= window.size) {
        const length = window.partLength;
        waits.push(Math.max(0, freeAt - now));
        freeAt = Math.max(freeAt, now) + length / bytesPerMs;
        inFlight.push({ length, sentAt: now, answeredAt: freeAt + roundTrip });
      }
      const { length, sentAt, answeredAt } = inFlight.shift();
      now = answeredAt;
      delivered += length;
      window.answered(sentAt, now, true);
    }
    const median = waits.sort((a, b) => a - b)[waits.length >> 1];
    assert.ok(delivered / now > 0.7 * bytesPerMs && median < 0.1 * roundTrip, `${delivered / now} kB/s, ${median} ms`);
  });
}

test("without input the window opens despite jitter, and with input it drops its queue at once", () => {
  const window = new DelayWindow();
  window.answered(0, 4, false);
  for (let now = 4; now < 1000; now += 12) window.answered(now, now + 12, true);
  const idleSize = window.size;
  assert.ok(idleSize > 400_000, `${idleSize}`);
  window.setInteractive(true);
  assert.equal(window.size, idleSize / 2);
});
