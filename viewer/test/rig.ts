import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { Codec, Feature } from "../src/codec/format.ts";
import type { WorkerEvent } from "../src/commands.ts";
import { parseLink } from "../src/link.ts";
import { INITIAL_STATE, type Transport } from "../src/state.ts";
import { type Bytes, Writer } from "../src/wire/bytes.ts";
import { encode } from "../src/wire/messages.ts";
import { Client } from "../src/worker/client.ts";
import { CONTROL, type SocketEvents } from "../src/worker/socket.ts";
import { CodecError } from "../src/worker/video.ts";
import { lossyDecoders, message, record, rect, Script, zstd } from "./support.ts";

export const DOT = rect(0, 0, 1, 1);
export const OPTIONS = {
  monitor: "",
  preset: "",
  visible: true,
  terminal: false,
  canRenewToken: false,
  subscriptions: new Map<string, number>(),
};
export const WELCOME = message(2, "box", 0);
export const MONITORS = message(
  4,
  "x11",
  2,
  record(6, "left", 0, 0, 8, 8, 100, 0),
  record(7, "right", 16, 0, 8, 8, 100, 1),
);
/** What the client asks for besides video. */
export const FEATURES = Feature.columns | Feature.strip | Feature.unfinishedUpdates;
export const WATCH = encode.watch(7, "", 3 | FEATURES);

export const update = (data: Bytes, monitor = 7) => message(8, 0, monitor, 0, 0, data);
export const keyframe = (red: number) => update(new Script().fill(DOT, [red, 0, 0]).keyframe(8, 8));
export const delta = (red: number) => update(new Script().fill(DOT, [red, 0, 0]).update());
const settle = () => new Promise(setImmediate);

/** A client with mock transports, clock and canvas. */
export class Rig {
  readonly client: Client;
  readonly dialled: Transport[] = [];
  /** The red of the first pixel, at each paint. */
  readonly paints: number[] = [];
  /** Everything but state changes that the client has told the element. */
  readonly events: WorkerEvent[] = [];
  state = INITIAL_STATE;
  socket!: SocketEvents;
  /** Whether the client has said so on its latest connection. */
  acceptsBlocks = false;
  private outbox: Bytes[] = [];

  constructor(
    private readonly context: TestContext,
    token = "t",
    sessionKey = "",
  ) {
    context.mock.timers.enable({ apis: ["setTimeout"] });
    context.mock.method(performance, "now", () => 0);
    context.mock.method(console, "warn", () => undefined);
    const open = (transport: Transport, events: SocketEvents) => {
      this.dialled.push(transport);
      this.socket = events;
      const send = (bytes: Bytes) => {
        if (bytes.join() === encode.blockAck(0).join()) this.acceptsBlocks = true;
        else this.outbox.push(bytes);
      };
      this.acceptsBlocks = false;
      return { send, close: () => undefined };
    };
    this.client = new Client(
      parseLink(`https://relay.example/n/box#token=${token}`).link ?? assert.fail(),
      OPTIONS,
      sessionKey,
      {
        webSocket: (_, events) => open("WebSocket", events),
        webTransport: async () => (events) => open("WebTransport", events),
      },
      {
        zstd,
        codecs: Codec.h264 | Codec.vp8,
        painter: () => ({ paint: (picture) => this.paints.push(picture.words[0] & 0xff) }),
        decoders: () => ({
          ...lossyDecoders,
          video: (chunk) => Promise.reject(new CodecError(chunk.codec, "broken")),
          close: () => undefined,
        }),
      },
      (event) => {
        if (event.type === "state") this.state = event.state;
        else this.events.push(event);
      },
    );
    this.client.connect();
  }

  static async live(context: TestContext): Promise<Rig> {
    const rig = new Rig(context);
    await rig.receive(WELCOME, MONITORS, keyframe(1));
    rig.assertSent(WATCH, encode.ack(7, 1));
    assert.deepEqual([rig.state.phase, rig.acceptsBlocks], ["live", true]);
    return rig;
  }

  /** Delivers the messages as one chunk. */
  async receive(...messages: Bytes[]): Promise<void> {
    await settle();
    this.socket.data(CONTROL, messages.reduce((out, each) => out.raw(each), new Writer()).finish());
    await settle();
  }

  async wait(milliseconds: number): Promise<void> {
    await settle();
    this.context.mock.timers.tick(milliseconds);
    await settle();
  }

  assertSent(...expected: Bytes[]): void {
    assert.deepEqual(this.outbox.splice(0), expected);
  }
}
