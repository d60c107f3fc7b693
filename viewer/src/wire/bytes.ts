/** Bytes that break the rules of `docs/protocol.md`. */
export class FormatError extends Error {
  override name = "FormatError";
}

export type Bytes = Uint8Array<ArrayBuffer>;

export const MAX_UINT_BYTES = 10;

/** Reads the wire's basic types, and never past the end. */
export class Reader {
  position = 0;

  constructor(readonly data: Bytes) {}

  get remaining(): number {
    return this.data.length - this.position;
  }

  /** Skips `length` bytes and returns their start offset. */
  skip(length: number): number {
    if (length > this.remaining) throw new FormatError("the data ends too early");
    const start = this.position;
    this.position += length;
    return start;
  }

  byte(): number {
    return this.data[this.skip(1)];
  }

  /** Values above 2^53 come out rounded, which still fails every range check. */
  uint(): number {
    const first = this.byte();
    if (first < 0x80) return first;
    let value = first & 0x7f;
    for (let index = 1, weight = 0x80; index < MAX_UINT_BYTES; index++, weight *= 0x80) {
      const byte = this.byte();
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
    throw new FormatError(`a number is longer than ${MAX_UINT_BYTES} bytes`);
  }

  sint(): number {
    const value = this.uint();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  bool(): boolean {
    const value = this.uint();
    if (value > 1) throw new FormatError(`${value} is not a bool`);
    return value === 1;
  }

  /** A view of the next `length` bytes, not a copy. */
  take(length: number): Bytes {
    return this.data.subarray(this.skip(length), this.position);
  }

  bytes(): Bytes {
    return this.take(this.uint());
  }
}

/** Writes the wire's basic types. A viewer's messages are small, so a plain array is fast enough. */
export class Writer {
  private readonly data: number[] = [];

  uint(value: number): this {
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.data.push(0x80 + (rest % 0x80));
    this.data.push(rest);
    return this;
  }

  sint(value: number): this {
    return this.uint(value < 0 ? -2 * value - 1 : 2 * value);
  }

  raw(bytes: Iterable<number>): this {
    for (const byte of bytes) this.data.push(byte);
    return this;
  }

  bytes(bytes: Uint8Array): this {
    return this.uint(bytes.length).raw(bytes);
  }

  text(text: string): this {
    return this.bytes(new TextEncoder().encode(text));
  }

  finish(): Bytes {
    return new Uint8Array(this.data);
  }
}
