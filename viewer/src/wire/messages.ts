import type { Channel } from "../channels.ts";
import type { Activity, ControlLock, ControlRequest, Input, Role, TerminalOutput } from "../control.ts";
import type { Monitor, PointerPosition, PointerShape, Preset, Problem } from "../state.ts";
import { type Bytes, FormatError, Writer } from "./bytes.ts";
import { type ChannelData, readChannel, readChannelData } from "./channels.ts";
import { REQUESTS, ROLES, readActivity, readLock, readTerminal, writeInputs } from "./control.ts";
import { Fields, readProblem } from "./fields.ts";

const VERSION = 1;
const MAX_POINTER_SIDE = 256;
const FLAG_MORE = 2;
const FLAG_DISCARD = 8;

/** Kinds that exist, but that a relay never sends to a viewer. */
const NOT_FOR_VIEWERS = new Set([
  1, 5, 6, 7, 10, 14, 17, 21, 22, 24, 26, 27, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 52,
  53, 54, 57, 59, 60, 63, 64, 65, 66, 67, 68, 69,
]);

/** Where clients reach a relay. */
export interface RelayAddress {
  readonly url: string;
  /** For WebTransport; 0 if it is not offered. */
  readonly udpPort: number;
  readonly hashes: readonly string[];
}

/** One datagram of a block, which holds an update. */
export interface Shard {
  readonly block: number;
  /** Of the whole block. */
  readonly length: number;
  /** The data shards come first, then the parity shards. */
  readonly index: number;
  /** Nothing was sent on the stream since the previous block, so this one need not wait for its marker. */
  readonly followsBlock: boolean;
  readonly data: Bytes;
}

export type Message =
  | { kind: "welcome"; node: string; expires: number; presets: Preset[]; id: number }
  | { kind: "problem"; problem: Problem; fatal: boolean }
  | { kind: "monitors"; source: string; monitors: Monitor[] }
  | { kind: "update"; monitor: number; more: boolean; data: Bytes }
  | { kind: "discard"; monitor: number }
  | { kind: "shard"; shard: Shard }
  | { kind: "blockMarker"; block: number }
  | { kind: "laneInfo"; monitor: number; preset: string; encoder: string }
  | { kind: "fenceReached"; monitor: number; id: number; exact: boolean }
  | { kind: "pointerMove"; position: PointerPosition }
  | { kind: "pointerShape"; shape: PointerShape }
  | { kind: "heartbeat" }
  | { kind: "recording"; isOn: boolean }
  | { kind: "token"; token: string }
  | { kind: "capabilities"; names: string[] }
  | { kind: "ownName"; name: string }
  | { kind: "viewerNames"; names: string[] }
  | { kind: "relays"; relays: RelayAddress[]; isDraining: boolean }
  | { kind: "channels"; channels: Channel[] }
  | { kind: "channelData"; message: ChannelData }
  | { kind: "activity"; activity: Activity }
  | { kind: "control"; lock: ControlLock }
  | { kind: "terminal"; output: TerminalOutput }
  | { kind: "refused"; problem: Problem }
  | { kind: "presetInUse"; monitor: number; preset: string; highest: string; reason: Problem }
  | { kind: "stats"; monitor: number; delay: number; roundTrip: number; viewers: number };

/** Parses one message without its length. Returns null for a kind from a later release. */
export function parseMessage(body: Bytes): Message | null {
  const f = new Fields(body);
  const kind = f.byte();
  switch (kind) {
    case 2:
      return { kind: "welcome", node: f.text(), expires: f.uint(), presets: f.records(readPreset), id: f.uint() };
    case 3:
      return { kind: "problem", problem: readProblem(f), fatal: f.bool() };
    case 4:
      return { kind: "monitors", source: f.text(), monitors: f.records(readMonitor) };
    case 8: {
      f.uint(); // lane
      const monitor = f.uint();
      const flags = f.uint();
      if (flags & FLAG_DISCARD) return { kind: "discard", monitor };
      const more = (flags & FLAG_MORE) !== 0;
      f.uint(); // age
      return { kind: "update", monitor, more, data: f.bytes() };
    }
    case 9:
      f.uint(); // lane
      return { kind: "laneInfo", monitor: f.uint(), preset: f.text(), encoder: f.text() };
    case 11:
      return { kind: "fenceReached", monitor: f.uint(), id: f.uint(), exact: f.bool() };
    case 12:
      return { kind: "pointerMove", position: { x: f.sint(), y: f.sint(), visible: f.bool() } };
    case 13:
      return { kind: "pointerShape", shape: readShape(f) };
    case 15:
      return { kind: "stats", monitor: f.uint(), delay: f.uint(), roundTrip: f.uint(), viewers: f.uint() };
    case 16:
      return { kind: "heartbeat" };
    case 18:
      return { kind: "refused", problem: readProblem(f) };
    case 19:
      return { kind: "presetInUse", monitor: f.uint(), preset: f.text(), highest: f.text(), reason: readProblem(f) };
    case 20:
      return { kind: "control", lock: readLock(f) };
    case 23:
      f.uint(); // id: this viewer requests results only for failures
      return f.bool() ? { kind: "refused", problem: readProblem(f) } : null;
    case 25:
      return { kind: "terminal", output: readTerminal(f) };
    case 29:
      return { kind: "activity", activity: readActivity(f) };
    case 30:
      return { kind: "recording", isOn: f.bool() };
    case 31:
      return { kind: "token", token: f.text() };
    case 49:
      return { kind: "capabilities", names: f.texts() };
    case 50:
      return { kind: "channels", channels: f.records(readChannel) };
    case 51:
      return { kind: "channelData", message: readChannelData(f) };
    case 55:
      return { kind: "ownName", name: f.text() };
    case 56:
      return { kind: "viewerNames", names: f.texts() };
    case 58:
      return { kind: "relays", relays: f.records(readRelay), isDraining: f.bool() };
    case 61:
      return {
        kind: "shard",
        shard: { block: f.uint(), length: f.uint(), index: f.uint(), followsBlock: f.bool(), data: f.bytes() },
      };
    case 62:
      return { kind: "blockMarker", block: f.uint() };
    default:
      if (NOT_FOR_VIEWERS.has(kind)) throw new FormatError(`message kind ${kind} is not for a viewer`);
      return null;
  }
}

const readRelay = (f: Fields): RelayAddress => ({ url: f.text(), udpPort: f.uint(), hashes: f.texts() });

const readPreset = (f: Fields): Preset => ({ name: f.text(), widest: f.uint(), fps: f.uint() });

function readMonitor(f: Fields): Monitor {
  return {
    id: f.uint(),
    name: f.text(),
    x: f.sint(),
    y: f.sint(),
    width: f.uint(),
    height: f.uint(),
    scale: f.uint(),
    primary: f.bool(),
  };
}

function readShape(f: Fields): PointerShape {
  // The pixels are copied, because posting a view would clone the whole chunk behind it.
  const shape = { width: f.uint(), height: f.uint(), hotX: f.uint(), hotY: f.uint(), pixels: f.bytes().slice() };
  if (Math.max(shape.width, shape.height) > MAX_POINTER_SIDE) throw new FormatError("the pointer is too large");
  if (shape.pixels.length !== shape.width * shape.height * 4) {
    throw new FormatError("the pointer's pixels do not match its size");
  }
  return shape;
}

const begin = (kind: number) => new Writer().uint(kind);
const framed = (body: Writer) => new Writer().bytes(body.finish()).finish();

/** Encoders for the messages that a viewer sends, with their length prefix. */
export const encode = {
  hello: (node: string, token: string, role: Role, name: string) =>
    framed(begin(1).uint(VERSION).uint(ROLES.indexOf(role)).text(node).text(token).text("").text(name)),
  watch: (monitor: number, preset: string, codecs: number) => framed(begin(5).uint(monitor).text(preset).uint(codecs)),
  unwatch: (monitor: number) => framed(begin(6).uint(monitor)),
  ack: (monitor: number, count: number, heldMs = 0, deferredMs = 0) =>
    framed(
      begin(7)
        .uint(monitor)
        .uint(count)
        .uint(Math.round(heldMs * 1000))
        .uint(Math.round(deferredMs * 1000)),
    ),
  fence: (monitor: number, id: number) => framed(begin(10).uint(monitor).uint(id)),
  heartbeat: () => framed(begin(16)),
  refresh: (monitor: number) => framed(begin(17).uint(monitor)),
  statsRequest: (monitor: number) => framed(begin(14).uint(monitor)),
  controlRequest: (request: ControlRequest, subject: number) =>
    framed(
      begin(21)
        .uint(REQUESTS.indexOf(request) + 1)
        .uint(subject),
    ),
  input: (inputs: readonly Input[]) => framed(writeInputs(begin(22).uint(0), inputs)),
  session: (key: string) => framed(begin(47).text(key)),
  leave: () => framed(begin(48)),
  attachTerminal: (isOn: boolean) => framed(begin(24).uint(Number(isOn))),
  terminalAck: (bytes: number) => framed(begin(26).uint(bytes)),
  /** The sender and the flags are 0: the relay fills in the sender. */
  channelData: (id: number, data: Uint8Array) => framed(begin(51).uint(id).uint(0).uint(0).bytes(data)),
  subscribe: (id: number, isOn: boolean, historyBytes: number) =>
    framed(begin(52).uint(id).uint(Number(isOn)).uint(historyBytes)),
  blockAck: (delivered: number, block = 0, missing = 0) => framed(begin(63).uint(delivered).uint(block).uint(missing)),
  channelAck: (id: number, weight: number) => framed(begin(53).uint(id).uint(weight)),
};
