/** The channels that framewire's own nodes declare, and their payloads. */

import type { Input, TerminalOutput } from "../control.ts";
import type { FileEntry } from "../files.ts";
import type { Problem, Size } from "../state.ts";
import { type Bytes, FormatError, Writer } from "./bytes.ts";
import { readTerminal, writeInputs } from "./control.ts";
import { Fields, readProblem } from "./fields.ts";

export const SOUND = "framewire.sound";
export const CLIPBOARD = "framewire.clipboard";
export const FILES = "framewire.files";
export const RESIZE = "framewire.resize";
export const TERMINALS = "framewire.terminals";
export const terminalChannel = (index: number) => `framewire.terminal.${index}`;

/** The most bytes of a file or a clipboard entry in one message. */
export const MAX_PART_LENGTH = 32_000;

/** Returns null for a malformed payload, which is ignored. */
export function parse<T>(payload: Bytes, read: (fields: Fields) => T | null): T | null {
  try {
    return read(new Fields(payload));
  } catch (error) {
    if (error instanceof FormatError) return null;
    throw error;
  }
}

export const begin = (kind: number) => new Writer().uint(kind);
export const record = (body: Writer) => new Writer().bytes(body.finish()).finish();

export const parseSound = (payload: Bytes) => parse(payload, (f) => ({ sequence: f.uint(), opus: f.bytes() }));

export const encodeResize = ({ width, height }: Size, scale: number) =>
  new Writer().uint(width).uint(height).uint(scale).finish();

export const parseTerminalNames = (payload: Bytes) => parse(payload, (f) => f.texts());

export function parseTerminalOutput(payload: Bytes): TerminalOutput[] {
  const chunks: TerminalOutput[] = [];
  parse(payload, (f) => {
    while (f.remaining > 0) chunks.push(readTerminal(f));
  });
  return chunks;
}

export const encodeTerminal = {
  open: (name: string) => record(begin(1).text(name)),
  close: (name: string) => record(begin(2).text(name)),
  input: (inputs: readonly Input[]) => writeInputs(new Writer(), inputs).finish(),
};

/** Numbered from 1 on the wire. */
export const CLIPBOARD_TYPES = ["text/plain", "text/html", "image/png"] as const;
export type ClipboardType = (typeof CLIPBOARD_TYPES)[number];

export type ClipboardMessage =
  | { kind: "begin" | "end" | "received" }
  | { kind: "part"; type: ClipboardType | undefined; data: Bytes }
  | { kind: "pasted"; problem: Problem | null }
  | { kind: "withheld"; problem: Problem };

function readClipboard(f: Fields): ClipboardMessage | null {
  switch (f.uint()) {
    case 2:
      return { kind: "begin" };
    case 3:
      return { kind: "part", type: CLIPBOARD_TYPES[f.uint() - 1], data: f.bytes() };
    case 4:
      return { kind: "end" };
    case 5:
      return { kind: "received" };
    case 6:
      return { kind: "pasted", problem: f.bool() ? readProblem(f) : null };
    case 7:
      return { kind: "withheld", problem: readProblem(f) };
    default:
      return null;
  }
}

export const parseClipboard = (payload: Bytes) => parse(payload, (f) => f.record(readClipboard));

export const encodeClipboard = {
  follow: () => record(begin(1)),
  begin: () => record(begin(2)),
  part: (type: ClipboardType, data: Uint8Array) =>
    record(
      begin(3)
        .uint(CLIPBOARD_TYPES.indexOf(type) + 1)
        .bytes(data),
    ),
  end: (length: number) => record(begin(4).uint(length)),
  received: () => record(begin(5)),
};

export type FileAnswer =
  | { kind: "done" | "unknown" }
  | { kind: "failed"; problem: Problem }
  | { kind: "entries"; entries: FileEntry[]; total: number }
  | { kind: "opened"; size: number; version: string }
  | { kind: "data"; data: Bytes }
  | { kind: "created"; offset: number };

const readEntry = (f: Fields): FileEntry => ({
  name: f.text(),
  isFolder: f.bool(),
  size: f.uint(),
  modified: f.uint(),
});

function readFileAnswer(f: Fields): FileAnswer {
  switch (f.uint()) {
    case 1:
      return { kind: "done" };
    case 2:
      return { kind: "failed", problem: readProblem(f) };
    case 3:
      return { kind: "entries", entries: f.records(readEntry), total: f.uint() };
    case 4:
      return { kind: "opened", size: f.uint(), version: f.text() };
    case 5:
      return { kind: "data", data: f.bytes() };
    case 6:
      return { kind: "created", offset: f.uint() };
    default:
      return { kind: "unknown" };
  }
}

export const parseFileReply = (payload: Bytes) =>
  parse(payload, (f) => ({ id: f.uint(), answer: f.record(readFileAnswer) }));

export const fileStep = {
  list: (path: string, offset: number) => begin(1).text(path).uint(offset),
  open: (path: string) => begin(2).text(path),
  read: (offset: number, length: number) => begin(3).uint(offset).uint(length),
  create: (path: string, size: number, key: string, replaces: boolean) =>
    begin(4).text(path).uint(size).text(key).uint(Number(replaces)),
  write: (offset: number, data: Uint8Array) => begin(5).uint(offset).bytes(data),
  finish: () => begin(6),
  cancel: () => begin(7),
  createFolder: (path: string) => begin(8).text(path),
};

export const encodeFileRequest = (id: number, step: Writer) => new Writer().uint(id).bytes(step.finish()).finish();
