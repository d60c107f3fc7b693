import type { Role } from "./control.ts";
import { problem } from "./problems.ts";
import type { Problem } from "./state.ts";

export const MAX_TOKEN_LENGTH = 4096;
const MAX_NAME_LENGTH = 64;

/** The scopes that a token has without listing them. */
const VIEWER_SCOPES = ["picture", "sound"];
const AGENT_SCOPES = [
  ...VIEWER_SCOPES,
  "control",
  "paste",
  "clipboard",
  "resize",
  "terminal",
  "exec",
  "files",
  "computer",
  "teach",
];
const DEFAULT_SCOPES = {
  viewer: VIEWER_SCOPES,
  agent: AGENT_SCOPES,
  controller: [...AGENT_SCOPES, "approve", "viewers"],
};

export interface Link {
  /** The relay's address, without a trailing slash. */
  readonly base: string;
  readonly node: string;
  readonly token: string;
  /** The role to connect as. */
  readonly role: Role;
  /** The role's default scopes and the token's `scopes`, less its `without`. */
  readonly scopes: readonly string[];
  /** The token gives access to recordings. */
  readonly mayReplay: boolean;
  readonly mayApprove: boolean;
  /** The group whose page the token opens, or empty if the token is for one node. */
  readonly group: string;
  /** The name shown to other viewers, unless the token names a holder. */
  readonly name: string;
  readonly monitor: string;
  readonly preset: string;
  /** `ui=none`: show only the picture. */
  readonly bare: boolean;
  readonly webSocketOnly: boolean;
}

/** Either the link, or why it cannot be used. */
export type ParsedLink = { link: Link; problem?: undefined } | { link?: undefined; problem: Problem };

/** `kind` is "n" for a node's link, "r" for a player's, and "g" for a group's, whose name is returned in `node`. */
export function parseLink(text: string, kind: "n" | "g" | "r" = "n", needsToken = true): ParsedLink {
  let link: Link;
  try {
    link = split(new URL(text), kind);
  } catch {
    return { problem: problem("link_malformed") };
  }
  if (link.token === "" && needsToken) return { problem: problem("link_without_token") };
  if (link.token.length > MAX_TOKEN_LENGTH) return { problem: problem("token_invalid") };
  return { link };
}

export function withToken(link: Link, token: string): Link {
  return { ...link, token, ...claimsOf(token) };
}

/** Reads the claims without verifying them. Only the relay can verify a token. */
function claimsOf(token: string): Pick<Link, "role" | "scopes" | "mayReplay" | "mayApprove" | "group"> {
  try {
    const text = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const claims = JSON.parse(text) as Record<string, unknown>;
    const role = claims.role === "controller" || claims.role === "agent" ? claims.role : "viewer";
    const removed = stringsOf(claims.without);
    const scopes = [...DEFAULT_SCOPES[role], ...stringsOf(claims.scopes)].filter((scope) => !removed.includes(scope));
    return {
      role,
      scopes,
      mayReplay: scopes.includes("replay"),
      mayApprove: role === "controller" && scopes.includes("approve"),
      group: !claims.node && typeof claims.group === "string" ? claims.group : "",
    };
  } catch {
    return { role: "viewer", scopes: DEFAULT_SCOPES.viewer, mayReplay: false, mayApprove: false, group: "" };
  }
}

function stringsOf(claim: unknown): string[] {
  return Array.isArray(claim) ? claim.filter((item) => typeof item === "string") : [];
}

// Not URLSearchParams, which would turn the + in a monitor's name into a space. A mail program may have escaped each &.
const pairsOf = (hash: string) => hash.slice(1).split(/&(?:amp;)*/);

/** A value from a link's fragment, or the empty string. */
export function optionOf(hash: string, key: string): string {
  const pair = pairsOf(hash).findLast((each) => each.startsWith(`${key}=`));
  const value = pair?.slice(key.length + 1) ?? "";
  try {
    return decodeURIComponent(value);
  } catch {
    // The value has an unescaped %.
    return value;
  }
}

/** An empty value removes the key. */
export function withOption(hash: string, key: string, value: string): string {
  const others = pairsOf(hash).filter((pair) => !pair.startsWith(`${key}=`));
  return `#${[...others, ...(value ? [`${key}=${encodeURIComponent(value)}`] : [])].join("&")}`;
}

/** The address of another page with the same link. `kind` is as in `parseLink`. */
export function pageUrl({ base }: Link, kind: "n" | "g" | "r", name: string, hash: string): string {
  const options = ["recording", "at", "review"].reduce((rest, key) => withOption(rest, key, ""), hash);
  return `${base}/${kind}/${encodeURIComponent(name)}${options}`;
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
    name: value("name").slice(0, MAX_NAME_LENGTH),
    monitor: value("monitor"),
    preset: value("preset"),
    bare: value("ui") === "none",
    webSocketOnly: value("transport") === "websocket",
  };
}
