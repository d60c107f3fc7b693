import type { Role } from "./control.ts";
import { problem } from "./problems.ts";
import type { Problem } from "./state.ts";

export const MAX_TOKEN = 4096;
const MAX_NAME = 64;

export interface Link {
  /** The relay's address, without a slash at its end. */
  readonly base: string;
  readonly node: string;
  readonly token: string;
  /** What to connect as. */
  readonly role: Role;
  /** Its token opens recordings. */
  readonly mayReplay: boolean;
  readonly mayApprove: boolean;
  /** What others see this viewer called, unless its token names a holder. */
  readonly name: string;
  readonly monitor: string;
  readonly preset: string;
  /** `ui=none`: the picture alone. */
  readonly bare: boolean;
  readonly webSocketOnly: boolean;
}

/** Either the link, or why it cannot be used. */
export type ParsedLink = { link: Link; problem?: undefined } | { link?: undefined; problem: Problem };

/** With `kind` "g" it reads a group's link, whose name then stands in `node`, and with "r" a player's. */
export function parseLink(text: string, kind: "n" | "g" | "r" = "n", needsToken = true): ParsedLink {
  let link: Link;
  try {
    link = split(new URL(text), kind);
  } catch {
    return { problem: problem("link_malformed") };
  }
  if (link.token === "" && needsToken) return { problem: problem("link_without_token") };
  if (link.token.length > MAX_TOKEN) return { problem: problem("token_invalid") };
  return { link };
}

export function withToken(link: Link, token: string): Link {
  return { ...link, token, ...claimsOf(token) };
}

/** Only the relay can tell whether what a token says is true. */
function claimsOf(token: string): Pick<Link, "role" | "mayReplay" | "mayApprove"> {
  try {
    const text = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const { role, scopes, without } = JSON.parse(text) as { role?: unknown; scopes?: unknown; without?: unknown };
    const lists = (list: unknown, scope: string) => Array.isArray(list) && list.includes(scope);
    return {
      role: role === "controller" || role === "agent" ? role : "viewer",
      mayReplay: lists(scopes, "replay") && !lists(without, "replay"),
      mayApprove: role === "controller" && !lists(without, "approve"),
    };
  } catch {
    return { role: "viewer", mayReplay: false, mayApprove: false };
  }
}

// Not URLSearchParams, which would turn the + in a monitor's name into a space. A mail program may have escaped each &.
const pairsOf = (hash: string) => hash.slice(1).split(/&(?:amp;)*/);

/** A value in a link's fragment, or an empty text. */
export function optionOf(hash: string, key: string): string {
  const pair = pairsOf(hash).findLast((each) => each.startsWith(`${key}=`));
  const value = pair?.slice(key.length + 1) ?? "";
  try {
    return decodeURIComponent(value);
  } catch {
    // Someone typed a bare %.
    return value;
  }
}

/** An empty value takes the key out. */
export function withOption(hash: string, key: string, value: string): string {
  const others = pairsOf(hash).filter((pair) => !pair.startsWith(`${key}=`));
  return `#${[...others, ...(value ? [`${key}=${encodeURIComponent(value)}`] : [])].join("&")}`;
}

function split(url: URL, kind: string): Link {
  const path = new RegExp(`^(.*)/${kind}/([^/]+)$`).exec(url.pathname);
  if (!path || !/^https?:$/.test(url.protocol)) throw new URIError("not the address of a node");
  const value = (key: string) => optionOf(url.hash, key);
  return {
    base: url.origin + path[1],
    node: decodeURIComponent(path[2]),
    token: value("token"),
    ...claimsOf(value("token")),
    name: value("name").slice(0, MAX_NAME),
    monitor: value("monitor"),
    preset: value("preset"),
    bare: value("ui") === "none",
    webSocketOnly: value("transport") === "websocket",
  };
}
