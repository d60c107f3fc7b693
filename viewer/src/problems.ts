import type { Problem } from "./state.ts";

const HINT_NEW_LINK = "Ask whoever shares this desktop for a new link.";
const HINT_COPY_LINK = "Copy the whole link again, including everything after the #.";
const HINT_UPDATE = "Reload the page. If that does not help, update the relay and the node.";
const HINT_AUTOMATIC = "The picture returns by itself when it is back.";

/** The message and hint for the viewer's own problems, and for the relay's when only a close reason arrived. */
const MESSAGES = {
  link_malformed: ["This is not a framewire link.", "A link looks like https://relay.example:7420/n/NODE#token=…"],
  link_without_token: ["This link has no token.", HINT_COPY_LINK],
  token_invalid: ["The relay does not accept this link.", `${HINT_COPY_LINK} If it still fails, ask for a new one.`],
  token_expired: ["This link has expired.", HINT_NEW_LINK],
  token_withheld: ["This page no longer lets you watch.", "Reload it, or sign in again."],
  renewal_failed: ["This page could not get a token.", "The picture appears by itself when it can."],
  token_revoked: ["This link no longer works.", HINT_NEW_LINK],
  origin_refused: ["The relay does not allow pages from this site.", "Its operator can add the site to origins."],
  viewing_ended: ["This viewing has lasted as long as the relay allows.", "Open the link again to go on watching."],
  rate_limited: ["Too many connections have come from this address.", "The picture appears by itself in a moment."],
  token_missing: ["The relay gave up waiting for this viewer.", "Check your network."],
  protocol_violation: ["The relay and this viewer do not understand each other.", HINT_UPDATE],
  version_unsupported: ["The relay speaks another version of framewire.", HINT_UPDATE],
  moved: ["The stream is moving to another connection.", HINT_AUTOMATIC],
  relay_stopping: ["The relay has stopped.", HINT_AUTOMATIC],
  share_ended: ["Sharing has ended.", "The picture returns by itself if it starts again."],
  relay_full: ["The relay has no room for another viewer.", "The picture appears by itself when there is."],
  too_slow: ["This viewer fell too far behind.", "Check your network."],
  relay_unreachable: ["The relay does not answer.", "Check your network, and that the desktop is still shared."],
  connection_lost: ["The connection to the relay was lost.", HINT_AUTOMATIC],
  channel_unavailable: ["The message was not sent.", "Send it again when the channel is in `state.channels`."],
  clipboard_too_large: ["At most 8 MiB are pasted at once.", "Upload it as a file."],
  clipboard_unreadable: ["The browser could not read the clipboard.", "Copy it again."],
  file_changed: ["The file has changed during the download.", "Download it again."],
  node_left: ["The view no longer shows the node that this was for.", "Open that node, and start again."],
  pointer_lock_failed: ["The browser did not lock the pointer.", "Wait a second, and try again."],
  no_monitors: ["The node has no monitor.", "The picture appears by itself when one is plugged in."],
  decode_failed: ["The picture cannot be decoded.", `A fresh one has been asked for. ${HINT_UPDATE}`],
  viewer_failed: ["The viewer cannot run in this browser.", "Reload the page, or use a current Chromium or Firefox."],
} as const;

export type ProblemCode = keyof typeof MESSAGES;

export function isProblemCode(code: string): code is ProblemCode {
  return Object.hasOwn(MESSAGES, code);
}

export function problem(code: ProblemCode, cause?: unknown): Problem {
  const [message, hint] = MESSAGES[code];
  const detail = cause instanceof Error ? cause.message : cause;
  return { code, message: detail ? `${message.slice(0, -1)}: ${detail}.` : message, hint };
}

/** What to show when a connection fails for `reason`, while `shown` is on display. */
export function problemAfter(shown: Problem | null, reason: Problem): Problem {
  const isRelayDown = reason.code === "relay_stopping" || reason.code === "relay_unreachable";
  // A share's own relay stops with it, and a separate relay may stop later. A viewer cannot tell which it has.
  if (shown?.code === "share_ended" && isRelayDown) {
    return {
      code: shown.code,
      message: "Sharing has ended, and the relay is down.",
      hint: "The picture returns by itself when both are running again.",
    };
  }
  return shown?.code === "relay_stopping" && isRelayDown ? shown : reason;
}

/** The refusal of a message for a channel that the node has not declared, or that no connection reaches. */
export function channelUnavailable(name: string): Problem {
  return problem("channel_unavailable", `the channel ${name} is not available`);
}

export class ProblemError extends Error {
  override name = "ProblemError";

  constructor(readonly problem: Problem) {
    super(problem.message);
  }
}

export function problemOf(error: unknown): Problem {
  return error instanceof ProblemError ? error.problem : problem("viewer_failed", error);
}
