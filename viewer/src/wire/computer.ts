/** The channels of a computer that sleeps and wakes. */

import type { Activity } from "../control.ts";
import type { Problem } from "../state.ts";
import { begin, parse } from "./builtin.ts";
import { type Bytes, Writer } from "./bytes.ts";
import { readOutcome } from "./control.ts";
import { type Fields, readProblem } from "./fields.ts";

export const COMPUTER = "framewire.computer";
export const COMPUTER_MANAGE = "framewire.computer.manage";
export const COMPUTER_HISTORY = "framewire.computer.history";

/** Both lists are numbered from 1 on the wire. */
const STATES = ["asleep", "waking", "awake"] as const;
const HOMES = ["local", "saved", "unsaved"] as const;

export interface ComputerStatus {
  readonly name: string;
  readonly state: (typeof STATES)[number] | "unknown";
  readonly diskUsed: number;
  readonly diskQuota: number;
  readonly home: (typeof HOMES)[number] | "unknown";
  /** In this calendar month. */
  readonly awakeSeconds: number;
  readonly maxAwakeSeconds: number | null;
}

const readStatus = (f: Fields): ComputerStatus => ({
  name: f.text(),
  state: STATES[f.uint() - 1] ?? "unknown",
  diskUsed: f.uint(),
  diskQuota: f.uint(),
  home: HOMES[f.uint() - 1] ?? "unknown",
  awakeSeconds: f.uint(),
  maxAwakeSeconds: f.bool() ? f.uint() : null,
});

export const parseComputerStatus = (payload: Bytes) => parse(payload, (f) => f.record(readStatus));

export const computerCall = {
  wake: () => begin(3),
  sleep: () => begin(4),
  reset: (confirm: string, isBrowserOnly: boolean) => begin(5).text(confirm).uint(Number(isBrowserOnly)),
  commands: () => begin(6),
};

export const encodeComputerRequest = (id: number, call: Writer) => new Writer().uint(id).bytes(call.finish()).finish();

export interface PastCommand extends Pick<Activity, "stage" | "exitCode"> {
  /** In seconds since 1970. */
  readonly time: number;
  readonly by: string;
  readonly command: string;
  readonly output: string;
}

export interface ComputerReply {
  readonly id: number;
  readonly problem: Problem | null;
  /** The earliest first. */
  readonly commands: readonly PastCommand[];
}

const readReply = (f: Fields): ComputerReply => ({
  id: f.uint(),
  problem: f.optional(readProblem),
  commands: f.records((c) => ({
    time: c.uint(),
    by: c.text(),
    command: c.text(),
    ...readOutcome(c),
    output: c.text(),
  })),
});

export const parseComputerReply = (payload: Bytes) => parse(payload, (f) => f.record(readReply));
