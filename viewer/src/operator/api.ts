/** The relay's HTTP API. Rates are in bits a second. */

import { optionOf } from "../link.ts";
import { problem } from "../problems.ts";
import type { Problem } from "../state.ts";

const REQUEST_TIMEOUT_MS = 30_000;

export interface Client {
  token: string;
  holder: string;
  address: string | null;
  relay: string | null;
  transport: string;
  preset: string | null;
  rate: number;
  delay_ms: number;
}

export interface NodeStatus {
  name: string;
  group: string;
  relay: string | null;
  paused: boolean;
  problem: Problem | null;
  highest_preset: string;
  bandwidth: number | null;
  connection: Client | null;
  viewers: Client[];
}

export interface RelayStatus {
  url: string;
  peer_url: string;
  nodes: number;
  viewers: number;
  peers: number;
  has_database: boolean;
  is_draining: boolean;
}

export interface Status {
  paused: boolean;
  rate: number;
  bandwidth: number | null;
  highest_preset: string;
  warning: string | null;
  warnings: string[];
  relays: RelayStatus[];
  nodes: NodeStatus[];
}

export type UsageKey = "day" | "node" | "holder" | "token";

export interface Usage {
  month: string;
  sent: number;
  projected: number | null;
  monthly_budget: number | null;
  rows: (Record<UsageKey, string | null> & { sent: number; received: number })[];
}

export interface Audit {
  entries: Record<"time" | "node" | "event" | "reason" | "detail" | "name" | "holder" | "address" | "token", string>[];
}

export class ApiError extends Error {
  constructor(readonly problem: Problem) {
    super(`${problem.message} ${problem.hint}`);
  }
}

async function request<T>(path: string, init: RequestInit): Promise<T> {
  let response: Response;
  let body: unknown;
  try {
    response = await fetch(`../api/${path}`, {
      ...init,
      headers: { authorization: `Bearer ${encodeURIComponent(optionOf(location.hash, "token"))}` },
      cache: "no-store",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    body = await response.json();
  } catch {
    throw new ApiError(problem("relay_unreachable"));
  }
  if (!response.ok) throw new ApiError(body as Problem);
  return body as T;
}

export function get<T>(command: string, options: Record<string, string> = {}): Promise<T> {
  return request(`${command}?${new URLSearchParams(options)}`, {});
}

export function post<T>(command: string, options: Record<string, string | boolean>): Promise<T> {
  return request(command, { method: "POST", body: JSON.stringify(options) });
}
