/** The relay's HTTP API for a node's recordings. Times are milliseconds from a recording's start. */

import type { Role } from "../control.ts";
import type { Link } from "../link.ts";
import { ProblemError, problem } from "../problems.ts";
import type { Problem } from "../state.ts";
import type { Bytes } from "../wire/bytes.ts";

/** Applies until the response headers arrive. */
const RESPONSE_TIMEOUT_MS = 20_000;

export interface RecordingInfo {
  readonly id: string;
  readonly label: string;
  /** Milliseconds since 1970. */
  readonly started: number;
  readonly duration: number;
  readonly bytes: number;
  readonly finished: boolean;
  readonly growing: boolean;
}

export interface Span {
  readonly from: number;
  readonly to: number;
}

export interface Outline {
  readonly duration: number;
  readonly seek_points: readonly { readonly at: number; readonly offset: number }[];
  readonly activity: readonly (readonly [number, number])[];
  readonly turns: readonly (Span & { readonly name: string; readonly role: Role })[];
  /** An agent's actions and commands, and the lines of other listed channels. */
  readonly marks: readonly { readonly at: number; readonly channel: string; readonly text: string }[];
  readonly gaps: readonly (Span & { readonly message: string })[];
}

export interface Chunk {
  /** Empty at the end. */
  readonly entries: Bytes;
  readonly next: number;
}

/** Throws only `ProblemError`. */
async function get<T>(link: Link, path: (string | number)[], read: (response: Response) => Promise<T>): Promise<T> {
  const address = ["n", link.node, "recordings", ...path].map(encodeURIComponent).join("/");
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), RESPONSE_TIMEOUT_MS);
  let refusal: Problem;
  try {
    const response = await fetch(`${link.base}/${address}`, {
      headers: { authorization: `Bearer ${encodeURIComponent(link.token)}` },
      cache: "no-store",
      signal: timeout.signal,
    }).finally(() => clearTimeout(timer));
    if (response.ok) return await read(response);
    refusal = (await response.json()) as Problem;
  } catch {
    refusal = problem("relay_unreachable");
  }
  throw new ProblemError(refusal);
}

/** Oldest first. */
export const fetchList = (link: Link): Promise<RecordingInfo[]> =>
  get(link, [], async (response) => ((await response.json()) as { recordings: RecordingInfo[] }).recordings);

export const fetchOutline = (link: Link, id: string): Promise<Outline> =>
  get(link, [id], (response) => response.json() as Promise<Outline>);

export const fetchChunk = (link: Link, id: string, offset: number): Promise<Chunk> =>
  get(link, [id, offset], async (response) => ({
    entries: new Uint8Array(await response.arrayBuffer()),
    next: Number(response.headers.get("framewire-next")),
  }));
