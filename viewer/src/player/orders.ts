/** What the player's page and its worker say to each other. */

import type { Participant, TerminalOutput } from "../control.ts";
import type { Link } from "../link.ts";
import { INITIAL_STATE, type PointerPosition, type PointerShape, type ViewState } from "../state.ts";
import type { Outline } from "./archive.ts";

export interface Manner {
  readonly isPlaying: boolean;
  readonly speed: number;
  readonly skipsStills: boolean;
  readonly monitor: string;
}

export type Order =
  | { type: "open"; link: Link; id: string }
  | { type: "canvas"; pane: number; canvas: OffscreenCanvas }
  | { type: "outline"; outline: Outline }
  | { type: "manner"; manner: Manner }
  | { type: "seek"; to: number; turn: number }
  | { type: "snapshot" };

/** A recording at one moment. */
export interface Moment {
  readonly position: number;
  /** That of the last seek which it follows. */
  readonly turn: number;
  /** In a gap its phase is `waiting`, and when the relay does not give the next piece, `reconnecting`. */
  readonly view: ViewState;
  readonly holder: Participant | null;
  readonly hasTerminal: boolean;
}

export const NO_MOMENT: Moment = { position: 0, turn: 0, view: INITIAL_STATE, holder: null, hasTerminal: false };

/** What came since the last moment that was shown. */
export interface News {
  pointer?: PointerPosition;
  shape?: PointerShape;
  terminal: TerminalOutput[];
}

export type Report = { type: "moment"; moment: Moment; news: News } | { type: "snapshot"; image: ImageData | null };
