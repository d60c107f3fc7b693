import { ZstdDecoder } from "@tootallnate/zstd-wasm";
import { type Bytes, FormatError, Reader } from "../wire/bytes.ts";
import { MAX_WINDOW_BYTES } from "./format.ts";
import { CHECKSUM_LENGTH, EMPTY_LAST_BLOCK, type FrameHeader, readBlock, readFrameHeader } from "./zstd-frame.ts";

/**
 * One zstd stream, in a wasm instance of its own, which the garbage collector frees as a whole.
 *
 * The decoder reports neither the end of a frame nor an incomplete block, and can hold output back when given several
 * blocks at once. So this class finds the block boundaries, and pushes one block at a time.
 */
export class ZstdStream {
  /** Null before the first `restart`, and after an error, which leaves the decoder's state undefined. */
  private decoder: ZstdDecoder | null = null;
  /** The header of the frame in progress. */
  private header: FrameHeader | null = null;
  private hasEnded = false;
  private output = new Uint8Array();
  private outputLength = 0;

  /** `module` is the package's `zstd.wasm`, compiled. */
  constructor(private readonly module: WebAssembly.Module) {}

  /** Drops the frame in progress. Must be awaited before the first use, and after an error. */
  async restart(): Promise<void> {
    // The decoder has no reset, and ending the frame is much cheaper than a new instance.
    if (this.header?.hasChecksum || this.header?.hasContentSize) this.decoder = null;
    else if (this.header) this.decoder?.push(EMPTY_LAST_BLOCK, () => undefined);
    this.header = null;
    this.hasEnded = false;
    this.decoder ??= await ZstdDecoder.create(this.module);
  }

  /**
   * Decompresses the next flushed chunk to exactly `size` bytes. The result is valid until the next call, and its
   * buffer extends at least one byte past its end.
   */
  decompressChunk(input: Bytes, size: number, maxWindow = MAX_WINDOW_BYTES): Bytes {
    if (this.hasEnded) throw new FormatError("the zstd frame has already ended");
    const reader = new Reader(input);
    // Grows in steps, so that slowly growing updates do not each allocate.
    if (this.output.length <= size) this.output = new Uint8Array(Math.ceil((size + 1) * 1.5));
    this.outputLength = 0;

    if (!this.header) {
      const header = readFrameHeader(input);
      // The decoder itself would allow 128 MiB.
      if (header.windowSize > maxWindow) throw new FormatError("the zstd window is too large");
      this.header = header;
      this.push(reader.take(header.length), size);
    }
    const trailerLength = this.header.hasChecksum ? CHECKSUM_LENGTH : 0;
    while (!this.hasEnded) {
      const block = readBlock(reader, trailerLength);
      if (!block) break;
      this.push(block.bytes, size);
      this.hasEnded = block.isLast;
    }
    if (this.hasEnded) this.header = null;

    if (this.outputLength !== size) throw wrongSize(size);
    if (reader.remaining > 0) throw new FormatError("the zstd data has bytes left over");
    return this.output.subarray(0, size);
  }

  /** Like `decompressChunk`, for one whole frame. Frames may follow each other without a `restart`. */
  decompressFrame(input: Bytes, size: number): Bytes {
    this.hasEnded = false;
    const output = this.decompressChunk(input, size, Math.max(MAX_WINDOW_BYTES, 2 * size));
    if (!this.hasEnded) throw new FormatError("the zstd frame is cut short");
    return output;
  }

  /** Stops at the first block that takes the output past `size`. */
  private push(bytes: Bytes, size: number): void {
    if (!this.decoder) throw new Error("the zstd stream has not been restarted");
    try {
      this.decoder.push(bytes, (part) => {
        if (this.outputLength + part.length > size) throw wrongSize(size);
        this.output.set(part, this.outputLength);
        this.outputLength += part.length;
      });
    } catch (error) {
      this.decoder = null;
      if (error instanceof FormatError) throw error;
      throw new FormatError(`the zstd data is damaged (${error instanceof Error ? error.message : error})`);
    }
  }
}

function wrongSize(size: number): FormatError {
  return new FormatError(`the zstd data does not hold ${size} bytes`);
}
