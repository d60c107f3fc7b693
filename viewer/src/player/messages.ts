/** The messages between the player's page and its worker. */

import type { Participant, TerminalOutput } from "../control.ts";
import type { Link } from "../link.ts";
import { INITIAL_STATE, type PointerPosition, type PointerShape, type ViewState } from "../state.ts";
import type { Outline } from "./api.ts";

export interface PlaybackSettings {
  readonly isPlaying: boolean;
  readonly speed: number;
  readonly skipsIdle: boolean;
  readonly monitor: string;
}

export type PlayerCommand =
  | { type: "open"; link: Link; id: string }
  | { type: "canvas"; pane: number; canvas: OffscreenCanvas }
  | { type: "outline"; outline: Outline }
  | { type: "settings"; settings: PlaybackSettings }
  | { type: "seek"; to: number; seekId: number }
  | { type: "soundPort"; port: MessagePort }
  | { type: "snapshot" };

/** The state of a recording at one position. */
export interface PlaybackState {
  readonly position: number;
  /** The id of the last completed seek. */
  readonly seekId: number;
  /** The phase is `waiting` in a gap, and `reconnecting` when the next chunk cannot be fetched. */
  readonly view: ViewState;
  readonly holder: Participant | null;
  readonly hasTerminal: boolean;
  readonly hasSound: boolean;
}

export const INITIAL_PLAYBACK_STATE: PlaybackState = {
  position: 0,
  seekId: 0,
  view: INITIAL_STATE,
  holder: null,
  hasTerminal: false,
  hasSound: false,
};

/** Cursor and terminal output since the last reported state. */
export interface PendingOutput {
  cursor?: PointerPosition;
  shape?: PointerShape;
  terminal: TerminalOutput[];
}

export type PlayerMessage =
  { type: "moment"; moment: PlaybackState; output: PendingOutput } | { type: "snapshot"; image: ImageData | null };
