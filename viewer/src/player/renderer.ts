import { UpdateDecoder } from "../codec/decoder.ts";
import { isKeyframe } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import type { Participant } from "../control.ts";
import { combinedPictureSize, selectMonitors } from "../monitors.ts";
import { problem } from "../problems.ts";
import type { SoundDecoder } from "../sound/decoder.ts";
import { hasChannel, INITIAL_STATE, type Monitor, type Problem, type Size, type ViewState } from "../state.ts";
import { SOUND } from "../wire/builtin.ts";
import type { Bytes } from "../wire/bytes.ts";
import type { Message } from "../wire/messages.ts";
import type { Media } from "../worker/media.ts";
import type { PendingOutput, PlaybackState } from "./messages.ts";

/** The state of one canvas. Its picture stays until the next keyframe, which may be another monitor's. */
interface PaneSlot {
  readonly decoder: UpdateDecoder;
  awaitsKeyframe: boolean;
  /** Decoded, and not painted yet. */
  unpainted: Pixels | null;
  painted: Size | null;
}

/** Applies a recording's messages. Nothing is painted until `show`. */
export class RecordingRenderer {
  sound: SoundDecoder | null = null;
  private hasSound = false;
  private monitors: readonly Monitor[] = [];
  private selection = selectMonitors([], "");
  private monitorName = "";
  private readonly slots: PaneSlot[] = [];
  private gap: Problem | null = null;
  private holder: Participant | null = null;
  private hasTerminal = false;
  private output: PendingOutput = { terminal: [] };

  constructor(
    private readonly node: string,
    private readonly media: Media,
  ) {}

  /** Prepares for messages from a seek point. `monitor` names the monitor to show. */
  rewind(monitor: string): void {
    this.monitorName = monitor;
    this.hasTerminal = false;
    this.output = { cursor: { x: 0, y: 0, visible: false }, terminal: [] };
    for (const slot of this.slots) slot.awaitsKeyframe = true;
  }

  /** Corrupt data has prevented any keyframe since the last rewind. */
  get isBlockedByDamage(): boolean {
    return this.gap?.code === "recording_damaged" && this.slots.every((slot) => slot.awaitsKeyframe);
  }

  /** Sound is played only if the message `isOnTime`: it is due now, at normal speed. */
  async apply(message: Message, isOnTime: boolean): Promise<void> {
    switch (message.kind) {
      case "channels":
        this.hasSound ||= hasChannel(message, SOUND);
        break;
      case "channelData":
        if (isOnTime) this.sound?.push(message.message.payload.data);
        break;
      case "update":
        return this.decode(message.monitor, message.data);
      case "monitors":
        return this.setMonitors(message.monitors);
      case "problem":
        this.gap = {
          code: message.problem.code,
          message: "The recording has a gap here.",
          hint: message.problem.message,
        };
        break;
      case "control":
        this.holder = message.lock.holder;
        // A node that leaves withdraws its permissions, but its last output stays on screen.
        this.hasTerminal ||= message.lock.allowed.terminal;
        break;
      case "pointerMove":
        this.output.cursor = message.position;
        break;
      case "pointerShape":
        this.output.shape = message.shape;
        break;
      case "terminal":
        this.hasTerminal = true;
        if (message.output.isFresh) this.output.terminal = [];
        this.output.terminal.push(message.output);
        break;
    }
  }

  show(): { state: Omit<PlaybackState, "position" | "seekId">; output: PendingOutput } {
    const { node, monitors, hasTerminal, hasSound, output } = this;
    const isInGap = this.gap !== null && !["no_monitors", "decode_failed"].includes(this.gap.code);
    const holder = isInGap ? null : this.holder;
    const { shown, whole, isMissing } = this.selection;
    for (const [index, slot] of this.slots.entries()) {
      if (!slot.unpainted) continue;
      this.media.painter(index).paint(slot.unpainted, slot.decoder.damage);
      slot.decoder.damage.clear();
      slot.painted = { width: slot.unpainted.width, height: slot.unpainted.height };
      slot.unpainted = null;
    }
    const panes = shown.map((monitor, index) => ({ monitor, picture: this.slots[index].painted }));
    const picture = combinedPictureSize(panes, whole);
    const view: ViewState = {
      ...INITIAL_STATE,
      phase: picture && !this.gap ? "live" : "waiting",
      node,
      monitors,
      monitor: whole,
      missingMonitor: isMissing ? this.monitorName : null,
      panes,
      picture,
      problem: this.gap,
    };
    this.output = { terminal: [] };
    return { state: { view, holder, hasTerminal, hasSound }, output };
  }

  private setMonitors(monitors: readonly Monitor[]): void {
    const before = this.selection.shown;
    this.monitors = monitors;
    this.selection = selectMonitors(monitors, this.monitorName);
    this.gap = monitors.length > 0 ? null : { ...problem("no_monitors"), hint: "" };
    for (const [index, monitor] of this.selection.shown.entries()) {
      this.slots[index] ??= {
        decoder: new UpdateDecoder(this.media.zstd, this.media.decoders()),
        awaitsKeyframe: true,
        unpainted: null,
        painted: null,
      };
      this.slots[index].awaitsKeyframe ||= monitor.id !== before[index]?.id;
    }
  }

  private async decode(monitor: number, update: Bytes): Promise<void> {
    const slot: PaneSlot | undefined = this.slots[this.selection.shown.findIndex((each) => each.id === monitor)];
    if (!slot || (slot.awaitsKeyframe && !isKeyframe(update))) return;
    try {
      slot.unpainted = await slot.decoder.decode(update);
      slot.awaitsKeyframe = false;
    } catch (error) {
      slot.awaitsKeyframe = true;
      // A failed keyframe may have cleared the picture.
      if (isKeyframe(update)) slot.unpainted = null;
      const hint = "It goes on at the next seek point. For video, use a current Chromium or Firefox, and https.";
      this.gap = { ...problem("decode_failed", error), hint };
    }
  }
}
