/** The framing of zstd data (RFC 8878, 3.1.1): frame headers and block boundaries. */

import { type Bytes, FormatError, type Reader } from "../wire/bytes.ts";

const MAGIC = 0xfd2fb528;
const FLAG_CHECKSUM = 0x04;
const FLAG_SINGLE_SEGMENT = 0x20;
const BLOCK_HEADER_LENGTH = 3;
const BLOCK_TYPE_RLE = 1;

export const CHECKSUM_LENGTH = 4;
/** Ends any frame that has neither a checksum nor a content size. */
export const EMPTY_LAST_BLOCK = Uint8Array.of(1, 0, 0);

export interface FrameHeader {
  /** Includes the magic number. */
  readonly length: number;
  readonly windowSize: number;
  readonly hasContentSize: boolean;
  readonly hasChecksum: boolean;
}

export interface Block {
  /** The header, the content and, after the last block, the frame's trailer. */
  readonly bytes: Bytes;
  readonly isLast: boolean;
}

export function readFrameHeader(frame: Bytes): FrameHeader {
  const field = (start: number, length: number) => {
    if (start + length > frame.length) throw new FormatError("the zstd header is cut short");
    return frame.subarray(start, start + length).reduceRight((value, byte) => value * 256 + byte, 0);
  };
  if (field(0, 4) !== MAGIC) throw new FormatError("no zstd frame starts here");
  const descriptor = field(4, 1);
  const isSingleSegment = (descriptor & FLAG_SINGLE_SEGMENT) !== 0;
  const dictionaryIdLength = (1 << (descriptor & 3)) >> 1;
  const contentSizeFlag = descriptor >> 6;
  const hasContentSize = isSingleSegment || contentSizeFlag > 0;
  const contentSizeStart = (isSingleSegment ? 5 : 6) + dictionaryIdLength;
  const contentSizeLength = hasContentSize ? 1 << contentSizeFlag : 0;
  const contentSize = field(contentSizeStart, contentSizeLength) + (contentSizeLength === 2 ? 256 : 0);
  return {
    length: contentSizeStart + contentSizeLength,
    windowSize: isSingleSegment ? contentSize : windowSizeOf(field(5, 1)),
    hasContentSize,
    hasChecksum: (descriptor & FLAG_CHECKSUM) !== 0,
  };
}

function windowSizeOf(descriptor: number): number {
  return 2 ** (10 + (descriptor >> 3)) * (1 + (descriptor & 7) / 8);
}

/** Takes the next block. Returns null, and takes nothing, if the reader does not hold a whole block. */
export function readBlock(reader: Reader, trailerLength: number): Block | null {
  if (reader.remaining < BLOCK_HEADER_LENGTH) return null;
  const { data, position } = reader;
  const header = data[position] | (data[position + 1] << 8) | (data[position + 2] << 16);
  const isLast = (header & 1) !== 0;
  const contentLength = ((header >> 1) & 3) === BLOCK_TYPE_RLE ? 1 : header >> 3;
  const length = BLOCK_HEADER_LENGTH + contentLength + (isLast ? trailerLength : 0);
  return length <= reader.remaining ? { bytes: reader.take(length), isLast } : null;
}
