import { type Bytes, FormatError, MAX_UINT_BYTES } from "./bytes.ts";

export const MAX_MESSAGE_LENGTH = 524_288;

/** Splits a stream into messages. A message within one chunk is not copied, and any other is copied once. */
export class Deframer {
  private length = 0;
  private lengthBytes = 0;
  private partial: Bytes | null = null;
  private filled = 0;

  constructor(private readonly deliver: (message: Bytes) => void) {}

  push(chunk: Bytes): void {
    let at = 0;
    while (at < chunk.length) {
      if (this.partial) {
        at += this.fill(this.partial, chunk.subarray(at));
        continue;
      }
      const length = this.readLength(chunk[at++]);
      if (length === 0) continue;
      if (length <= chunk.length - at) {
        this.deliver(chunk.subarray(at, at + length));
        at += length;
      } else {
        this.partial = new Uint8Array(length);
        this.filled = 0;
      }
    }
  }

  /** Returns the message's length once the length prefix is complete, and 0 until then. */
  private readLength(byte: number): number {
    this.length += (byte & 0x7f) * 0x80 ** this.lengthBytes++;
    if (this.length > MAX_MESSAGE_LENGTH) throw new FormatError(`a message is longer than ${MAX_MESSAGE_LENGTH} bytes`);
    if (byte >= 0x80) {
      if (this.lengthBytes === MAX_UINT_BYTES) throw new FormatError("a message's length never ends");
      return 0;
    }
    const length = this.length;
    if (length === 0) throw new FormatError("a message is empty");
    this.length = 0;
    this.lengthBytes = 0;
    return length;
  }

  private fill(message: Bytes, chunk: Bytes): number {
    const taken = chunk.subarray(0, message.length - this.filled);
    message.set(taken, this.filled);
    this.filled += taken.length;
    if (this.filled === message.length) {
      this.partial = null;
      this.deliver(message);
    }
    return taken.length;
  }
}
