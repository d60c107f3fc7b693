// The state that the element exposes to its host. The worker posts these values, so all are plain data.

import type { Channel } from "./channels.ts";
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
 * `asleep`: off screen and not connected. `waiting`: connected, but without a current picture. `failed`: final until
 * the link changes or `retry()` is called.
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
  /** The monitor being watched or, for `all`, the bounding box of the monitors. */
  readonly monitor: Monitor | null;
  /** @internal An entry per canvas, null while that canvas is unused. */
  readonly panes: readonly (Pane | null)[];
  /** The requested name, if the node has no such monitor and another is shown instead. */
  readonly missingMonitor: string | null;
  /** The size of the last picture painted, which a preset can make smaller than the monitor. */
  readonly picture: Size | null;
  readonly transport: Transport | null;
  /** Why the transport is not WebTransport. */
  readonly fallback: string | null;
  /** The video encoder. Empty if motion is sent as still images, and null until the relay has reported it. */
  readonly encoder: string | null;
  /** The preset in use. With several monitors, the lowest. */
  readonly preset: string | null;
  /** Why `preset` is lower than requested. */
  readonly presetReason: Problem | null;
  /** The relay's presets, highest first. `highestPreset` is the highest that this link may use. */
  readonly presets: readonly Preset[];
  readonly highestPreset: string | null;
  readonly problem: Problem | null;
  readonly control: Control;
  /** @internal The node can detect whether a key chord copied something. */
  readonly detectsCopies: boolean;
  /** The node takes `move-by` input, which `lockPointer` needs. */
  readonly hasRelativeMotion: boolean;
  /** This viewer's name, if the node asks for it to be drawn over the picture. */
  readonly watermark: string | null;
  /** Recent commands and file accesses, oldest first. */
  readonly activities: readonly Activity[];
  /** The relay is recording the node. */
  readonly isRecorded: boolean;
  /** The node's declared channels that the link's scopes cover. Empty while the node or the relay is away. */
  readonly channels: readonly Channel[];
}

export interface Stats {
  /** Paints per second, over the last two seconds. With several monitors, those of the busiest. */
  readonly framesPerSecond: number;
  readonly bytesPerSecond: number;
  /** Totals since the link was set or the view last woke. `bytes` counts updates only. */
  readonly frames: number;
  readonly bytes: number;
  /** Latency from capture to paint. This field and the next two come from the relay, and are null if unknown. */
  readonly delayMs: number | null;
  readonly roundTripMs: number | null;
  readonly viewers: number | null;
  /** The names of up to 64 of them, for a link with the scope `viewers`. */
  readonly viewerNames: readonly string[];
}

/**
 * `absent`: the node offers this link no sound. `off`: the element lacks the attribute `sound`. `blocked`: the browser
 * waits for a click or a key. `unsupported`: the browser cannot play it, or the page is not a secure context.
 */
export type SoundStatus = "absent" | "off" | "blocked" | "playing" | "unsupported";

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
  hasRelativeMotion: false,
  watermark: null,
  activities: [],
  isRecorded: false,
  channels: [],
};

/** @internal Whether several monitors are shown side by side. */
export function isMultiMonitor(panes: ViewState["panes"]): boolean {
  return panes.filter(Boolean).length > 1;
}

/** @internal */
export function hasChannel({ channels }: Pick<ViewState, "channels">, name: string): boolean {
  return channels.some((channel) => channel.name === name);
}
