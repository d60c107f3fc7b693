/** The messages between the element and its worker. */

import type { ChannelMessage, Subscriptions } from "./channels.ts";
import type { ControlRequest, Input, TerminalOutput } from "./control.ts";
import type { Link } from "./link.ts";
import type { PointerPosition, PointerShape, Problem, Stats, ViewState } from "./state.ts";

/** What the worker should stream. An empty name selects the default. */
export interface ViewOptions {
  readonly monitor: string;
  readonly preset: string;
  readonly visible: boolean;
  readonly terminal: boolean;
  readonly subscriptions: Subscriptions;
  /** The host has set `renewToken`. */
  readonly canRenewToken: boolean;
}

/** The outcome of `renewToken`: a token, null to end the session, or a temporary failure. */
export type RenewalResult = { token: string | null } | { failure: string };

/** The result type of each query that the worker answers. */
export interface QueryResults {
  fence: undefined;
  snapshot: ImageData;
  stats: Stats;
}

/** Identifies a delivered channel message. The element returns the receipt once its listeners have run. */
export interface ChannelReceipt {
  readonly connection: number;
  readonly id: number;
  readonly weight: number;
}

export type Command =
  | { type: "start"; link: Link; options: ViewOptions; sessionKey: string }
  | { type: "canvas"; pane: number; canvas: OffscreenCanvas }
  | { type: "options"; options: ViewOptions }
  | { type: "retry" }
  | { type: "renewal"; renewal: RenewalResult }
  | { type: "refresh" }
  | { type: "control"; request: ControlRequest; subject: number }
  | { type: "input"; inputs: readonly Input[] }
  | { type: "terminalAck"; bytes: number }
  | { type: "channelSend"; name: string; data: Uint8Array }
  | { type: "channelAck"; receipt: ChannelReceipt }
  | { type: "soundPort"; port: MessagePort }
  | { type: "stop" }
  | { type: "query"; id: number; query: keyof QueryResults };

export type WorkerEvent =
  | { type: "state"; state: ViewState }
  | { type: "refused"; problem: Problem }
  | { type: "tokenRequest" }
  | { type: "tokenReplaced"; token: string }
  | { type: "terminal"; output: TerminalOutput }
  | { type: "channelMessage"; message: ChannelMessage; receipt: ChannelReceipt }
  | { type: "pointerMove"; position: PointerPosition }
  | { type: "pointerShape"; shape: PointerShape };

export type WorkerMessage =
  | WorkerEvent
  | { type: "result"; id: number; value: QueryResults[keyof QueryResults] }
  | { type: "error"; id: number; reason: string };
