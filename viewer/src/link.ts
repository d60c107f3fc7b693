import { problem } from "./problems.ts";
import type { Problem } from "./state.ts";

const MAX_TOKEN = 4096;

export interface Link {
  /** The relay's address, without a slash at its end. */
  readonly base: string;
  readonly node: string;
  readonly token: string;
  readonly monitor: string;
  readonly preset: string;
  /** `ui=none`: the picture alone. */
  readonly bare: boolean;
  readonly webSocketOnly: boolean;
}

/** Either the link, or why it cannot be used. */
export type ParsedLink = { link: Link; problem?: undefined } | { link?: undefined; problem: Problem };

/** With `kind` "g" it reads a group's link, whose name then stands in `node`. */
export function parseLink(text: string, kind: "n" | "g" = "n"): ParsedLink {
  let link: Link;
  try {
    link = split(new URL(text), kind);
  } catch {
    return { problem: problem("link_invalid") };
  }
  if (link.token === "") return { problem: problem("link_without_token") };
  if (link.token.length > MAX_TOKEN) return { problem: problem("token_invalid") };
  return { link };
}

function split(url: URL, kind: string): Link {
  const path = new RegExp(`^(.*)/${kind}/([^/]+)$`).exec(url.pathname);
  if (!path || !/^https?:$/.test(url.protocol)) throw new URIError("not the address of a node");
  // Not URLSearchParams, which would turn the + in a monitor's name into a space.
  const pairs = url.hash.slice(1).split("&");
  const value = (key: string) =>
    decodeURIComponent(pairs.findLast((pair) => pair.startsWith(`${key}=`))?.slice(key.length + 1) ?? "");
  return {
    base: url.origin + path[1],
    node: decodeURIComponent(path[2]),
    token: value("token"),
    monitor: value("monitor"),
    preset: value("preset"),
    bare: value("ui") === "none",
    webSocketOnly: value("transport") === "websocket",
  };
}
