import { FormatError } from "../wire/bytes.ts";

const PROBABILITY_BITS = 12;
const CERTAIN = 1 << PROBABILITY_BITS;
/** Each probability, that its bit is 0, starts at this. */
export const EVEN = CERTAIN / 2;
const ADAPTATION_SHIFT = 5;
const FIRST_BYTES = 3;
const MIN_RANGE = 1 << 22;

/** A binary range decoder with adaptive probabilities. All its numbers stay below 2^30, and so are small integers. */
export class RangeDecoder {
  /** It may pass the end, which `finish` reports. */
  private position = 0;
  private value = 0;
  private range = 1 << (8 * FIRST_BYTES);

  constructor(
    private readonly bytes: Uint8Array,
    private readonly probabilities: Uint16Array,
  ) {
    for (let count = 0; count < FIRST_BYTES; count++) this.readByte();
  }

  /** Reads a bit with the probability at `index`, and adapts that. */
  bit(index: number): number {
    const probability = this.probabilities[index];
    const share = (this.range >> PROBABILITY_BITS) * probability;
    const bit = this.value < share ? 0 : 1;
    if (bit === 0) {
      this.range = share;
      this.probabilities[index] = probability + ((CERTAIN - probability) >> ADAPTATION_SHIFT);
    } else {
      this.value -= share;
      this.range -= share;
      this.probabilities[index] = probability - (probability >> ADAPTATION_SHIFT);
    }
    if (this.range < MIN_RANGE) {
      this.readByte();
      this.range <<= 8;
    }
    return bit;
  }

  finish(): void {
    if (this.position !== this.bytes.length) throw new FormatError("a Strip is not of its stated length");
  }

  private readByte(): void {
    this.value = (this.value << 8) | (this.position < this.bytes.length ? this.bytes[this.position] : 0);
    this.position++;
  }
}
