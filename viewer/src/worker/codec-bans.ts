import { Codec, Feature } from "../codec/format.ts";

/** Each later ban is four times as long. A failure may be passing, as when the GPU process restarts. */
const FIRST_BAN_MS = 60_000;

/** The codecs that a viewer asks for, less those that have recently failed to decode. */
export class CodecBans {
  private banned = 0;
  private length = FIRST_BAN_MS;
  private endsAt = Number.POSITIVE_INFINITY;

  constructor(private readonly supported: number) {}

  /** The bits for Watch. */
  get allowed(): number {
    return this.supported & ~this.banned;
  }

  ban(codec: Codec, now: number): void {
    // A decoder that fails at 4:4:4 may still take 4:2:0.
    this.banned |= codec === Codec.h264 && this.allowed & Feature.fullChroma ? Feature.fullChroma : codec;
    this.endsAt = now + this.length;
  }

  /** Returns whether the bans have just ended. */
  expire(now: number): boolean {
    if (now < this.endsAt) return false;
    this.banned = 0;
    this.length *= 4;
    this.endsAt = Number.POSITIVE_INFINITY;
    return true;
  }
}
