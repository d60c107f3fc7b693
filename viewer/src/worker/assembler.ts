import { isKeyframe, keyframeArea, MAX_AREA, maxUpdateBytes } from "../codec/format.ts";
import { type Bytes, FormatError } from "../wire/bytes.ts";

const MAX_UNFINISHED_UPDATES = 64;

/** Reassembles updates that span several messages. */
export class UpdateAssembler {
  private readonly unfinished = new Map<number, { parts: Bytes[]; length: number }>();
  private largestArea = 0;

  /** Raises the size limit to cover the updates of a monitor of this size. */
  allow(width: number, height: number): void {
    this.largestArea = Math.max(this.largestArea, Math.min(width * height, MAX_AREA));
  }

  /** Drops the parts of an update that will never be completed. */
  discard(monitor: number): void {
    this.unfinished.delete(monitor);
  }

  /** Returns the update once its last part has come. */
  push(monitor: number, data: Bytes, more: boolean): Bytes | null {
    let update = this.unfinished.get(monitor);
    if (!update) {
      if (!more) return data;
      if (this.unfinished.size === MAX_UNFINISHED_UPDATES) throw new FormatError("too many updates are unfinished");
      // A grown monitor's keyframe can overtake Monitors, which travels on the other stream.
      if (isKeyframe(data)) this.largestArea = Math.max(this.largestArea, keyframeArea(data));
      update = { parts: [], length: 0 };
      this.unfinished.set(monitor, update);
    }
    if (data.length > 0) update.parts.push(data);
    update.length += data.length;
    if (update.length > maxUpdateBytes(this.largestArea)) throw new FormatError("an update is too large");
    if (more) return null;

    this.unfinished.delete(monitor);
    const joined = new Uint8Array(update.length);
    let at = 0;
    for (const part of update.parts) {
      joined.set(part, at);
      at += part.length;
    }
    return joined;
  }
}
