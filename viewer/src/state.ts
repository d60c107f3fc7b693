// What the element tells its host. The worker makes these values, so they are all plain data.

import { type Activity, type Control, NO_CONTROL } from "./control.ts";

export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Monitor extends Size {
  readonly id: number;
  readonly name: string;
  readonly x: number;
  readonly y: number;
  /** In percent. */
  readonly scale: number;
  readonly primary: boolean;
}

/** `code` is stable, `message` names the cause, and `hint` the fix. */
export interface Problem {
  readonly code: string;
  readonly message: string;
  readonly hint: string;
}

export interface Preset {
  readonly name: string;
  /** 0 for the monitor's own width. */
  readonly widest: number;
  readonly fps: number;
}

/** @internal */
export interface PointerPosition {
  readonly x: number;
  readonly y: number;
  readonly visible: boolean;
}

/** @internal */
export interface PointerShape extends Size {
  readonly hotX: number;
  readonly hotY: number;
  readonly pixels: Uint8Array<ArrayBuffer>;
}

/**
 * `asleep` is off screen, and not connected. `waiting` is admitted, but without a current picture. `failed` is final until
 * the link changes, or `retry()` is called.
 */
export type Phase = "asleep" | "connecting" | "live" | "waiting" | "reconnecting" | "failed";

export type Transport = "WebTransport" | "WebSocket";

/** @internal A monitor that is being shown, and the size of its last picture. */
export interface Pane {
  readonly monitor: Monitor;
  readonly picture: Size | null;
}

export interface ViewState {
  readonly phase: Phase;
  readonly node: string;
  readonly source: string;
  readonly monitors: readonly Monitor[];
  /** The one being watched, or for `all`, the rectangle around them. */
  readonly monitor: Monitor | null;
  /** @internal One for each canvas, which is null while that is unused. */
  readonly panes: readonly (Pane | null)[];
  /** The name that was asked for, if the node has no such monitor and another stands in. */
  readonly missingMonitor: string | null;
  /** The size of the last picture painted, which a preset can make smaller than the monitor. */
  readonly picture: Size | null;
  readonly transport: Transport | null;
  /** Why the transport is not WebTransport. */
  readonly fallback: string | null;
  /** Empty if motion goes as still pictures; null until the lane has said. */
  readonly encoder: string | null;
  /** The one in use. */
  readonly preset: string | null;
  /** Why that is lower than was asked for. */
  readonly presetReason: Problem | null;
  /** The relay's presets from the highest down, and the highest that this link may have. */
  readonly presets: readonly Preset[];
  readonly highestPreset: string | null;
  readonly problem: Problem | null;
  readonly control: Control;
  /** @internal The node can tell whether a chord has copied something. */
  readonly detectsCopies: boolean;
  /** The last commands and files, the latest last. */
  readonly activities: readonly Activity[];
  /** The relay is recording the node. */
  readonly isRecorded: boolean;
}

export interface Stats {
  /** Paints a second, over the last two seconds. */
  readonly framesPerSecond: number;
  readonly bytesPerSecond: number;
  /** Totals since the link was set, or it last woke. Bytes are those of updates. */
  readonly frames: number;
  readonly bytes: number;
  /** From capture to paint. This and the next two are the relay's figures, and null where it has none. */
  readonly delayMs: number | null;
  readonly roundTripMs: number | null;
  readonly viewers: number | null;
}

/** @internal */
export const INITIAL_STATE: ViewState = {
  phase: "connecting",
  node: "",
  source: "",
  monitors: [],
  monitor: null,
  panes: [],
  missingMonitor: null,
  picture: null,
  transport: null,
  fallback: null,
  encoder: null,
  preset: null,
  presetReason: null,
  presets: [],
  highestPreset: null,
  problem: null,
  control: NO_CONTROL,
  detectsCopies: false,
  activities: [],
  isRecorded: false,
};

/** @internal Whether several monitors are shown side by side. */
export function isSpread(panes: ViewState["panes"]): boolean {
  return panes.filter(Boolean).length > 1;
}
