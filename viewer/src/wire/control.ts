/** The fields of the messages about control, input and the terminal. */

import type {
  Activity,
  Button,
  ControlEnd,
  ControlLock,
  ControlRequest,
  Input,
  Participant,
  Role,
  TaskStage,
  TerminalOutput,
} from "../control.ts";
import { type Bytes, FormatError, Writer } from "./bytes.ts";
import type { Fields } from "./fields.ts";

export const ROLES: readonly Role[] = ["viewer", "controller", "agent", "node"];
/** The lists from here on are numbered from 1 on the wire. */
export const REQUESTS: readonly ControlRequest[] = [
  "take",
  "ask",
  "give-back",
  "keep",
  "extend",
  "hand-over",
  "decline",
  "approve",
  "refuse",
];
const ENDS: readonly ControlEnd[] = [
  "given-back",
  "idle",
  "disconnected",
  "ceiling",
  "handed-over",
  "revoked",
  "session-ended",
];
const KINDS: readonly Activity["kind"][] = ["run", "read", "write"];
const STAGES: readonly TaskStage[] = ["asking", "running", "finished", "timed-out", "stopped", "refused", "failed"];
const BUTTONS: readonly Button[] = ["left", "middle", "right", "back", "forward"];

/** Added to the length of each chunk of terminal output in acks. */
export const TERMINAL_OVERHEAD_BYTES = 16;
export const TERMINAL_COLUMNS = { min: 10, max: 500 };
export const TERMINAL_ROWS = { min: 2, max: 200 };
const FLAG_FRESH = 1;
const MAX_INPUT_LENGTH = 1 << 17;

const readEnd = (f: Fields): ControlEnd => ENDS[f.uint() - 1] ?? "unknown";
export const readParticipant = (f: Fields): Participant => ({
  id: f.uint(),
  name: f.text(),
  role: ROLES[f.uint()] ?? "viewer",
});

export function readLock(f: Fields): ControlLock {
  const bits = f.uint();
  return {
    allowed: {
      control: (bits & 1) !== 0,
      paste: (bits & 2) !== 0,
      terminal: (bits & 4) !== 0,
      exec: (bits & 24) !== 0,
      files: (bits & 96) !== 0,
      clipboard: (bits & 128) !== 0,
      resize: (bits & 256) !== 0,
    },
    holder: f.optional(readParticipant),
    askers: f.records(readParticipant),
    countdown: f.optional((inner) => ({ reason: readEnd(inner), endsAt: Date.now() + inner.uint() })),
    canExtend: f.bool(),
    lastRelease: f.optional((inner) => ({ holder: inner.record(readParticipant), reason: readEnd(inner) })),
  };
}

export function readActivity(f: Fields): Activity {
  return {
    number: f.uint(),
    by: f.record(readParticipant),
    kind: KINDS[f.uint() - 1] ?? "unknown",
    subject: f.text(),
    ...readOutcome(f),
  };
}

export function readOutcome(f: Fields): Pick<Activity, "stage" | "exitCode"> {
  return { stage: STAGES[f.uint() - 1] ?? "unknown", exitCode: f.bool() ? f.sint() : null };
}

export function readTerminal(f: Fields): TerminalOutput {
  // The data is copied, because posting a view would clone the whole chunk behind it.
  const output = { isFresh: (f.uint() & FLAG_FRESH) !== 0, columns: f.uint(), rows: f.uint(), data: f.bytes().slice() };
  if (output.columns > TERMINAL_COLUMNS.max || output.rows > TERMINAL_ROWS.max)
    throw new FormatError("the terminal is too large");
  return output;
}

export function writeInputs(writer: Writer, inputs: readonly Input[]): Writer {
  writer.uint(inputs.length);
  for (const input of inputs) writer.bytes(writeInput(input));
  return writer;
}

function writeInput(input: Input): Bytes {
  const begin = (kind: number) => new Writer().uint(kind);
  switch (input.type) {
    case "move":
      return begin(1).uint(input.monitor).uint(input.x).uint(input.y).finish();
    case "move-by":
      return begin(14).sint(input.right).sint(input.down).finish();
    case "button":
      return begin(2)
        .uint(BUTTONS.indexOf(input.button) + 1)
        .uint(Number(input.isDown))
        .finish();
    case "scroll":
      return begin(3).sint(input.right).sint(input.down).finish();
    case "key":
      return begin(4).text(input.key).text(input.code).uint(Number(input.isDown)).finish();
    case "modifiers":
      return begin(5).uint(input.held).finish();
    case "text":
      return begin(6).text(input.text).finish();
    case "paste":
    case "paste-unless-copied":
      // An oversized message would end the connection. Truncated text only gets a refusal that gives the reason.
      return begin(input.type === "paste" ? 7 : 13)
        .text(input.text.slice(0, MAX_INPUT_LENGTH))
        .finish();
    case "mark-clipboard":
      return begin(12).finish();
    case "release-all":
      return begin(8).finish();
    case "hold":
      return begin(9).finish();
    case "terminal-keys":
      return begin(10).bytes(input.bytes.subarray(0, MAX_INPUT_LENGTH)).finish();
    case "terminal-size":
      return begin(11).uint(input.columns).uint(input.rows).finish();
  }
}
