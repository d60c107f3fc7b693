import type { Size } from "../state.ts";
import { type Bytes, FormatError, Reader } from "../wire/bytes.ts";

const START_OF_IMAGE = 0xffd8;
const BASELINE_FRAME = 0xffc0;
const HUFFMAN_TABLES = 0xffc4;
const QUANTISATION_TABLES = 0xffdb;

/** Reads a baseline JPEG's size, so that a decoder is never asked for more pixels than the rect has. */
export function jpegSize(jpeg: Bytes): Size {
  const reader = new Reader(jpeg);
  const word = () => (reader.byte() << 8) | reader.byte();
  if (word() !== START_OF_IMAGE) throw new FormatError("an attachment is not a JPEG");
  for (let marker = word(); marker !== BASELINE_FRAME; marker = word()) {
    const length = word();
    // Markers below DQT are the other frame types and the start of the scan.
    if (length < 2 || (marker < QUANTISATION_TABLES && marker !== HUFFMAN_TABLES)) {
      throw new FormatError("a JPEG is not baseline");
    }
    reader.skip(length - 2);
  }
  reader.skip(3); // length, precision
  const height = word();
  return { width: word(), height };
}
