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

/** Writes the wire's basic types. */
export class Writer {
  private data = new Uint8Array(64);
  private length = 0;

  uint(value: number): this {
    this.reserve(MAX_UINT_BYTES);
    let rest = value;
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) this.data[this.length++] = 0x80 + (rest % 0x80);
    this.data[this.length++] = rest;
    return this;
  }

  sint(value: number): this {
    return this.uint(value < 0 ? -2 * value - 1 : 2 * value);
  }

  raw(bytes: ArrayLike<number>): this {
    this.reserve(bytes.length);
    this.data.set(bytes, this.length);
    this.length += bytes.length;
    return this;
  }

  bytes(bytes: Uint8Array): this {
    return this.uint(bytes.length).raw(bytes);
  }

  text(text: string): this {
    return this.bytes(new TextEncoder().encode(text));
  }

  finish(): Bytes {
    return this.length === this.data.length ? this.data : this.data.slice(0, this.length);
  }

  private reserve(count: number): void {
    if (this.length + count <= this.data.length) return;
    const larger = new Uint8Array(Math.max(2 * this.data.length, this.length + count));
    larger.set(this.data);
    this.data = larger;
  }
}
