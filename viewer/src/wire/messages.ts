import type { Monitor, PointerPosition, PointerShape, Preset, Problem } from "../state.ts";
import { type Bytes, FormatError, Reader, Writer } from "./bytes.ts";

const VERSION = 1;
const ROLE_VIEWER = 0;
const MAX_TEXT = 8192;
const MAX_ITEMS = 64;
const MAX_POINTER_SIDE = 256;
const FLAG_MORE = 2;

/** Kinds that exist, but that a relay never sends to a viewer. */
const NOT_FOR_VIEWERS = new Set([1, 5, 6, 7, 10, 14, 17, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41]);

export type Message =
  | { kind: "welcome"; node: string; expires: number; presets: Preset[] }
  | { kind: "problem"; problem: Problem; fatal: boolean }
  | { kind: "monitors"; source: string; monitors: Monitor[] }
  | { kind: "update"; monitor: number; more: boolean; data: Bytes }
  | { kind: "laneInfo"; monitor: number; preset: string; encoder: string }
  | { kind: "fenceReached"; monitor: number; id: number; exact: boolean }
  | { kind: "pointerMove"; position: PointerPosition }
  | { kind: "pointerShape"; shape: PointerShape }
  | { kind: "heartbeat" }
  | { kind: "refused"; problem: Problem }
  | { kind: "presetInUse"; monitor: number; preset: string; highest: string; reason: Problem }
  | { kind: "stats"; monitor: number; delay: number; roundTrip: number; viewers: number };

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** The fields of a message or record. Those that an older peer left off the end read as zero or empty. */
class Fields extends Reader {
  override uint(): number {
    return this.remaining === 0 ? 0 : super.uint();
  }

  text(): string {
    const bytes = this.bytes();
    if (bytes.length > MAX_TEXT) throw new FormatError(`a text is longer than ${MAX_TEXT} bytes`);
    try {
      return utf8.decode(bytes);
    } catch {
      throw new FormatError("a text is not UTF-8");
    }
  }

  records<T>(read: (fields: Fields) => T): T[] {
    const length = this.uint();
    if (length > MAX_ITEMS) throw new FormatError(`a list has more than ${MAX_ITEMS} items`);
    return Array.from({ length }, () => {
      if (this.remaining === 0) throw new FormatError("a list ends too early");
      return read(new Fields(this.bytes()));
    });
  }
}

/** Parses one message without its length. Returns null for a kind from a later release. */
export function parseMessage(body: Bytes): Message | null {
  const f = new Fields(body);
  const kind = f.byte();
  switch (kind) {
    case 2:
      return { kind: "welcome", node: f.text(), expires: f.uint(), presets: f.records(readPreset) };
    case 3:
      return { kind: "problem", problem: readProblem(f), fatal: f.bool() };
    case 4:
      return { kind: "monitors", source: f.text(), monitors: f.records(readMonitor) };
    case 8: {
      f.uint(); // lane
      const monitor = f.uint();
      const more = (f.uint() & FLAG_MORE) !== 0;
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
    default:
      if (NOT_FOR_VIEWERS.has(kind)) throw new FormatError(`message kind ${kind} is not for a viewer`);
      return null;
  }
}

const readProblem = (f: Fields): Problem => ({ code: f.text(), message: f.text(), hint: f.text() });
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

/** What a viewer sends, each with its length in front. */
export const encode = {
  hello: (node: string, token: string) => framed(begin(1).uint(VERSION).uint(ROLE_VIEWER).text(node).text(token)),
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
};
