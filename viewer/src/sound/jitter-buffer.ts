import { SAMPLE_RATE, type SoundBlock } from "./format.ts";

const frames = (milliseconds: number) => (milliseconds * SAMPLE_RATE) / 1000;

const CAPACITY = frames(500);
const MIN_DELAY = frames(5);
const MAX_DELAY = frames(300);
/** What stays in hand at the lowest point, when the delay shrinks. */
const MARGIN = frames(4);
const MAX_SKIP = frames(10);
const FADE = frames(2);
/** The delay shrinks after this much sound that never came close to running out, and later after an underrun. */
const CALM = { normal: frames(1000), afterUnderrun: frames(8000) };

/** Holds as little sound as the link's jitter allows. Skipping what is spare also makes up for a faster clock. */
export class JitterBuffer {
  private readonly rings = [new Float32Array(CAPACITY), new Float32Array(CAPACITY)];
  /** Counted in frames since the start. */
  private readAt = 0;
  private writeAt = 0;
  /** What the first block after silence waits. */
  private delay = MIN_DELAY;
  /** Frames played from an empty buffer since the last block. */
  private missing = 0;
  private lowestDepth = Number.POSITIVE_INFINITY;
  private calmLeft = CALM.normal;

  get depth(): number {
    return this.writeAt - this.readAt;
  }

  push({ left, right, followsSilence }: SoundBlock): void {
    const isLate = this.missing > 0 && !followsSilence;
    if (isLate) {
      this.delay = Math.min(MAX_DELAY, this.delay + this.missing);
      this.calmLeft = CALM.afterUnderrun;
    }
    const silence = isLate ? MARGIN : followsSilence ? Math.max(0, this.delay - this.depth) : 0;
    if (this.depth + silence + left.length > CAPACITY) return;
    this.write(new Float32Array(silence), new Float32Array(silence), false);
    this.write(left, right, isLate);
    this.missing = 0;
    if (this.depth > MAX_DELAY + MAX_SKIP) this.skip(this.depth - this.delay - FADE);
  }

  /** Fills each channel, with silence for what is missing. */
  pull(outputs: readonly Float32Array[]): void {
    const wanted = outputs[0].length;
    const count = Math.min(wanted, this.depth);
    // Sound that breaks off at full level would click.
    const fade = this.depth <= wanted ? count : 0;
    for (const [channel, output] of outputs.entries()) {
      const ring = this.rings[channel];
      for (let index = 0; index < count; index++)
        output[index] = ring[(this.readAt + index) % CAPACITY] * (fade ? 1 - index / fade : 1);
      output.fill(0, count);
    }
    this.readAt += count;
    this.missing += wanted - count;
    if (count > 0) this.shrink(count);
  }

  private shrink(played: number): void {
    this.lowestDepth = Math.min(this.lowestDepth, this.depth);
    this.calmLeft -= played;
    if (this.calmLeft > 0) return;
    const spare = Math.min(MAX_SKIP, this.lowestDepth - MARGIN);
    if (spare >= FADE) this.skip(spare);
    this.delay = Math.max(MIN_DELAY, this.delay - Math.max(FADE, spare));
    this.lowestDepth = Number.POSITIVE_INFINITY;
    this.calmLeft = CALM.normal;
  }

  /** Drops `count` frames, with a crossfade. */
  private skip(count: number): void {
    for (const ring of this.rings) {
      for (let index = 0; index < FADE; index++) {
        const to = (this.readAt + count + index) % CAPACITY;
        ring[to] += (ring[(this.readAt + index) % CAPACITY] - ring[to]) * (1 - index / FADE);
      }
    }
    this.readAt += count;
  }

  private write(left: Float32Array, right: Float32Array, fadesIn: boolean): void {
    for (const [channel, samples] of [left, right].entries()) {
      for (let index = 0; index < samples.length; index++)
        this.rings[channel][(this.writeAt + index) % CAPACITY] =
          samples[index] * (fadesIn ? Math.min(1, index / FADE) : 1);
    }
    this.writeAt += left.length;
  }
}
