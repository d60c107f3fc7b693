/** What the element and its worker say to each other. */

import type { ControlRequest, Input, TerminalOutput } from "./control.ts";
import type { Link } from "./link.ts";
import type { PointerPosition, PointerShape, Problem, Stats, ViewState } from "./state.ts";

/** What the element wants to see. Empty names mean the defaults. */
export interface Wish {
  readonly monitor: string;
  readonly preset: string;
  readonly visible: boolean;
  readonly terminal: boolean;
  /** The host gives tokens. */
  readonly renews: boolean;
}

/** The host's answer to a wish for a token: one, none for good, or why there is none just now. */
export type Renewal = { token: string | null } | { failure: string };

/** The questions that the worker answers, and what with. */
export interface Answers {
  fence: undefined;
  snapshot: ImageData;
  stats: Stats;
}

export type Command =
  | { type: "start"; link: Link; wish: Wish; sessionKey: string }
  | { type: "canvas"; pane: number; canvas: OffscreenCanvas }
  | { type: "wish"; wish: Wish }
  | { type: "retry" }
  | { type: "renewal"; renewal: Renewal }
  | { type: "refresh" }
  | { type: "control"; request: ControlRequest; subject: number }
  | { type: "input"; inputs: readonly Input[] }
  | { type: "terminalShown"; bytes: number }
  | { type: "stop" }
  | { type: "ask"; id: number; question: keyof Answers };

export type Notice =
  | { type: "state"; state: ViewState }
  | { type: "refused"; problem: Problem }
  | { type: "tokenWanted" }
  | { type: "tokenReplaced"; token: string }
  | { type: "terminal"; output: TerminalOutput }
  | { type: "pointerMove"; position: PointerPosition }
  | { type: "pointerShape"; shape: PointerShape };

export type Report =
  | Notice
  | { type: "answer"; id: number; value: Answers[keyof Answers] }
  | { type: "refusal"; id: number; reason: string };
