/** A node's recordings, through the relay's routes. Times are milliseconds from a recording's start. */

import type { Role } from "../control.ts";
import type { Link } from "../link.ts";
import { ProblemError, problem } from "../problems.ts";
import type { Problem } from "../state.ts";
import type { Bytes } from "../wire/bytes.ts";

/** Until an answer begins. */
const PATIENCE_MS = 20_000;

export interface Listed {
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
  readonly gaps: readonly (Span & { readonly message: string })[];
}

export interface Piece {
  /** Empty at the end. */
  readonly entries: Bytes;
  readonly next: number;
}

/** Throws only `ProblemError`. */
async function get<T>(link: Link, path: (string | number)[], read: (response: Response) => Promise<T>): Promise<T> {
  const address = ["n", link.node, "recordings", ...path].map(encodeURIComponent).join("/");
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  let refusal: Problem;
  try {
    const response = await fetch(`${link.base}/${address}`, {
      headers: { authorization: `Bearer ${encodeURIComponent(link.token)}` },
      cache: "no-store",
      signal: patience.signal,
    }).finally(() => clearTimeout(timer));
    if (response.ok) return await read(response);
    refusal = (await response.json()) as Problem;
  } catch {
    refusal = problem("relay_unreachable");
  }
  throw new ProblemError(refusal);
}

/** The earliest first. */
export const fetchList = (link: Link): Promise<Listed[]> =>
  get(link, [], async (response) => ((await response.json()) as { recordings: Listed[] }).recordings);

export const fetchOutline = (link: Link, id: string): Promise<Outline> =>
  get(link, [id], (response) => response.json() as Promise<Outline>);

export const fetchPiece = (link: Link, id: string, offset: number): Promise<Piece> =>
  get(link, [id, offset], async (response) => ({
    entries: new Uint8Array(await response.arrayBuffer()),
    next: Number(response.headers.get("framewire-next")),
  }));
