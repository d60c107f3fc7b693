import { ZSTDDecoder } from "zstddec/stream";
import { type Bytes, FormatError } from "../wire/bytes.ts";
import { MAX_WINDOW } from "./format.ts";

interface Exports {
  memory: WebAssembly.Memory;
  malloc(size: number): number;
  free(pointer: number): void;
  ZSTD_createDCtx(): number;
  ZSTD_freeDCtx(context: number): number;
  ZSTD_decompressStream(context: number, output: number, input: number): number;
}

const MAGIC = 0xfd2fb528;
const SINGLE_SEGMENT = 0x20;
/** Between blocks, zstd asks for exactly one block header. */
const BLOCK_HEADER = 3;
/** ZSTD_outBuffer and ZSTD_inBuffer are three words each: address, size, position. */
const BUFFER_WORDS = 3;

let compiled: Promise<WebAssembly.Module> | undefined;

/** Takes the compiled module from zstddec, whose own wrapper copies all output and cannot see errors. */
export function loadZstd(): Promise<WebAssembly.Module> {
  compiled ??= new Promise((resolve, reject) => {
    const loader = new ZSTDDecoder();
    loader._init = (result) => resolve(result.module);
    loader.init().catch(reject);
  });
  return compiled;
}

/**
 * One zstd stream, in a wasm instance of its own. So no other stream's growth can detach its output, and the garbage
 * collector frees all of it.
 */
export class ZstdStream {
  private readonly wasm: Exports;
  private readonly buffers: number;
  private context: number;
  private stage: "fresh" | "open" | "ended" = "fresh";
  private scratch = 0;
  private capacity = 0;

  constructor(module: WebAssembly.Module) {
    const imports = { env: { emscripten_notify_memory_growth: () => undefined } };
    this.wasm = new WebAssembly.Instance(module, imports).exports as unknown as Exports;
    this.buffers = allocated(this.wasm.malloc(2 * BUFFER_WORDS * 4));
    this.context = allocated(this.wasm.ZSTD_createDCtx());
  }

  /** Drops the current frame. */
  restart(): void {
    if (this.stage === "open") {
      this.wasm.ZSTD_freeDCtx(this.context);
      this.context = allocated(this.wasm.ZSTD_createDCtx());
    }
    this.stage = "fresh";
  }

  /**
   * Decompresses the next flushed piece to exactly `size` bytes. The result is a view into wasm memory, good until the
   * next call, and its buffer has at least one byte to spare behind it.
   */
  piece(input: Bytes, size: number, maxWindow = MAX_WINDOW): Bytes {
    if (this.stage === "ended") throw new FormatError("the zstd frame has already ended");
    if (this.stage === "fresh" && windowOf(input) > maxWindow) throw new FormatError("the zstd window is too large");
    this.stage = "open";

    // With a byte to spare, zstd drains the whole piece in one call, and a piece that holds too much shows itself.
    const room = size + 1;
    this.reserve(room + input.length);
    const { wasm, buffers, scratch } = this;
    new Uint8Array(wasm.memory.buffer).set(input, scratch + room);
    this.bufferWords().set([scratch, room, 0, scratch + room, input.length, 0]);
    const wanted = wasm.ZSTD_decompressStream(this.context, buffers, buffers + BUFFER_WORDS * 4);
    if (wanted < 0) throw new FormatError(`the zstd data is damaged (error ${-wanted})`);

    const words = this.bufferWords();
    if (words[2] !== size) throw new FormatError(`the zstd data does not hold ${size} bytes`);
    if (words[5] !== input.length || (wanted !== 0 && wanted !== BLOCK_HEADER)) {
      throw new FormatError("the zstd data has bytes left over");
    }
    if (wanted === 0) this.stage = "ended";
    return new Uint8Array(wasm.memory.buffer, scratch, size);
  }

  /** Like `piece`, for one whole frame. */
  frame(input: Bytes, size: number): Bytes {
    this.restart();
    const output = this.piece(input, size, Math.max(MAX_WINDOW, 2 * size));
    if (this.stage !== "ended") throw new FormatError("the zstd frame is cut short");
    return output;
  }

  private bufferWords(): Uint32Array {
    return new Uint32Array(this.wasm.memory.buffer, this.buffers, 2 * BUFFER_WORDS);
  }

  private reserve(size: number): void {
    if (size <= this.capacity) return;
    this.wasm.free(this.scratch);
    this.scratch = 0;
    this.capacity = 0;
    // Wasm memory never shrinks, so grow in steps that leave few holes behind.
    const capacity = Math.ceil(size * 1.5);
    this.scratch = allocated(this.wasm.malloc(capacity));
    this.capacity = capacity;
  }
}

function allocated(pointer: number): number {
  if (pointer === 0) throw new RangeError("zstd is out of memory");
  return pointer;
}

/** The window that a frame's header asks for (RFC 8878, 3.1.1.1). This build of zstd would grant 128 MiB. */
function windowOf(frame: Bytes): number {
  const number = (start: number, length: number) => {
    if (start + length > frame.length) throw new FormatError("the zstd header is cut short");
    return frame.subarray(start, start + length).reduceRight((value, byte) => value * 256 + byte, 0);
  };
  if (number(0, 4) !== MAGIC) throw new FormatError("no zstd frame starts here");
  const descriptor = number(4, 1);
  if ((descriptor & SINGLE_SEGMENT) === 0) {
    const window = number(5, 1);
    return 2 ** (10 + (window >> 3)) * (1 + (window & 7) / 8);
  }
  const dictionaryBytes = (1 << (descriptor & 3)) >> 1;
  const sizeBytes = 1 << (descriptor >> 6);
  return number(5 + dictionaryBytes, sizeBytes) + (sizeBytes === 2 ? 256 : 0);
}
