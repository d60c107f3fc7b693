// The control lock of a node, and the input that its holder can send.

export type Role = "viewer" | "controller" | "agent" | "node";

export type ControlEnd =
  "given-back" | "idle" | "disconnected" | "ceiling" | "handed-over" | "revoked" | "session-ended" | "unknown";

export interface Participant {
  readonly id: number;
  readonly name: string;
  readonly role: Role;
}

/** The state of the control lock, as reported by the node. */
export interface ControlLock {
  readonly allowed: {
    readonly control: boolean;
    readonly paste: boolean;
    readonly terminal: boolean;
    readonly exec: boolean;
    readonly files: boolean;
    readonly clipboard: boolean;
    readonly resize: boolean;
  };
  readonly holder: Participant | null;
  /** The viewers that are waiting for the holder's answer, oldest first. */
  readonly askers: readonly Participant[];
  /** Set shortly before a time limit. `endsAt` is comparable with `Date.now()`. */
  readonly countdown: { readonly reason: ControlEnd; readonly endsAt: number } | null;
  readonly canExtend: boolean;
  readonly lastRelease: { readonly holder: Participant; readonly reason: ControlEnd } | null;
}

export interface Control extends ControlLock {
  /** The link and the node both let this viewer take control. */
  readonly isOffered: boolean;
  /** The link lets this viewer approve and refuse others' commands and files. */
  readonly mayApprove: boolean;
  readonly isMine: boolean;
  readonly isAsking: boolean;
}

/** @internal */
export const NO_CONTROL: Control = {
  allowed: {
    control: false,
    paste: false,
    terminal: false,
    exec: false,
    files: false,
    clipboard: false,
    resize: false,
  },
  holder: null,
  askers: [],
  countdown: null,
  canExtend: false,
  lastRelease: null,
  isOffered: false,
  mayApprove: false,
  isMine: false,
  isAsking: false,
};

/** `ask` takes control if it is free. `hand-over` and `decline` answer one asker, and `approve` and `refuse` one task. */
export type ControlRequest =
  "take" | "ask" | "give-back" | "keep" | "extend" | "hand-over" | "decline" | "approve" | "refuse";

export type TaskStage = "asking" | "running" | "finished" | "timed-out" | "stopped" | "refused" | "failed" | "unknown";

/** A command or a file access. Reported only to viewers whose link has the matching scope. */
export interface Activity {
  readonly number: number;
  readonly by: Participant;
  readonly kind: "run" | "read" | "write" | "unknown";
  /** The command, or the path. */
  readonly subject: string;
  readonly stage: TaskStage;
  readonly exitCode: number | null;
}

export type Button = "left" | "middle" | "right" | "back" | "forward";

/** The bits of a `modifiers` input. */
export const Modifier = { shift: 1, control: 2, alt: 4, meta: 8 } as const;

/** Coordinates are in the monitor's own pixels, and scroll amounts in 120ths of a wheel notch. */
export type Input =
  | { type: "move"; monitor: number; x: number; y: number }
  | { type: "move-by"; right: number; down: number }
  | { type: "button"; button: Button; isDown: boolean }
  | { type: "scroll"; right: number; down: number }
  | { type: "key"; key: string; code: string; isDown: boolean }
  | { type: "modifiers"; held: number }
  | { type: "text"; text: string }
  | { type: "paste"; text: string }
  | { type: "mark-clipboard" }
  | { type: "paste-unless-copied"; text: string }
  | { type: "release-all" }
  | { type: "hold" }
  | { type: "terminal-keys"; bytes: Uint8Array }
  | { type: "terminal-size"; columns: number; rows: number };

/** A chunk of terminal output. Before writing `data`, reset the terminal if `isFresh`, and apply the size. */
export interface TerminalOutput {
  readonly isFresh: boolean;
  readonly columns: number;
  readonly rows: number;
  readonly data: Uint8Array;
}
