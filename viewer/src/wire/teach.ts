/** The channels of demonstrations and skills, whose payloads are JSON. */

import { parse } from "./builtin.ts";
import { type Bytes, Writer } from "./bytes.ts";

export const TEACHING = "framewire.teaching";
export const TEACH = "framewire.teach";
export const SKILLS = "framewire.skills";
export const RUNS = "framewire.runs";

export const encodeCall = (id: number, call: object) =>
  new Writer()
    .uint(id)
    .uint(0)
    .bytes(new TextEncoder().encode(JSON.stringify(call)))
    .finish();

export const parseAnswerPart = (payload: Bytes) =>
  parse(payload, (f) => ({ id: f.uint(), hasMore: f.bool(), data: f.bytes() }));

/** Returns null for malformed text. */
export function parseJson<T>(data: Bytes): T | null {
  try {
    return JSON.parse(new TextDecoder().decode(data)) as T;
  } catch {
    return null;
  }
}
