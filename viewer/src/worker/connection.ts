import type { Link } from "../link.ts";
import { isProblemCode, problem } from "../problems.ts";
import type { Problem, Transport } from "../state.ts";
import { type Bytes, FormatError } from "../wire/bytes.ts";
import { Deframer } from "../wire/framing.ts";
import { encode, type Message, parseMessage } from "../wire/messages.ts";
import type { Channel, ChannelEvents, Dialer } from "./channel.ts";

/** How long Welcome may take. Blocked UDP gives no error, only silence, so WebTransport gets little time. */
const PATIENCE_MS: Record<Transport, number> = { WebTransport: 1500, WebSocket: 10_000 };

/** After this long without a byte the relay is asked for one, and after `MOST_SILENCES` of them taken to be gone. */
const SILENCE_MS = 3000;
const MOST_SILENCES = 3;

const FINAL_PROBLEMS = new Set([
  "token_invalid",
  "token_expired",
  "token_revoked",
  "origin_refused",
  "viewing_ended",
  "protocol_violation",
  "version_unsupported",
]);
const CLOSE_TOKEN = 4001;
const CLOSE_PROTOCOL = 4002;

export interface ConnectionEvents {
  welcomed(welcome: Extract<Message, { kind: "welcome" }>, transport: Transport, fallback: string | null): void;
  /** May throw a FormatError, which ends the connection. */
  message(message: Message): void;
  /** Every message that has arrived so far has been delivered. */
  caughtUp(): void;
  ended(problem: Problem, retry: boolean): void;
}

/** One attempt to reach the relay, over WebTransport or else WebSocket, and the connection that comes of it. */
export class Connection {
  /** WebTransport met silence, so the next attempt should not wait for it again. */
  stalled = false;
  private channel: Channel | null = null;
  private transport: Transport = "WebTransport";
  private fallback: string | null = null;
  private stage: "opening" | "open" | "closed" = "opening";
  private silences = 0;
  private deadline: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly link: Link,
    private readonly dialer: Dialer,
    private readonly events: ConnectionEvents,
  ) {}

  async open(stalledBefore: boolean): Promise<void> {
    if (this.link.webSocketOnly) return this.fallBack("the link asks for WebSocket");
    if (stalledBefore) return this.fallBack("WebTransport got no answer last time");
    try {
      this.dial("WebTransport", await this.dialer.webTransport(this.link));
    } catch (error) {
      this.fallBack(error instanceof Error ? error.message : "WebTransport could not start");
    }
  }

  send(bytes: Bytes): void {
    this.channel?.send(bytes);
  }

  close(): void {
    this.stage = "closed";
    this.hangUp();
  }

  private fallBack(reason: string): void {
    this.fallback = reason;
    try {
      this.dial("WebSocket", (events) => this.dialer.webSocket(this.link, events));
    } catch (error) {
      this.end(problem("relay_unreachable", error), true);
    }
  }

  private dial(transport: Transport, open: (events: ChannelEvents) => Channel): void {
    if (this.stage === "closed") return;
    this.hangUp();
    this.transport = transport;
    const current = () => this.channel === channel;
    const deliver = (body: Bytes) => current() && this.receive(parseMessage(body));
    const streams = [new Deframer(deliver), new Deframer(deliver)];
    const channel: Channel = open({
      opened: () =>
        current() && channel.send(encode.hello(this.link.node, this.link.token, this.link.role, this.link.name)),
      data: (stream, chunk) => current() && this.read(streams[stream], chunk),
      closed: (code, reason) => current() && this.closed(code, reason),
    });
    this.channel = channel;
    this.deadline = setTimeout(() => {
      this.stalled ||= transport === "WebTransport";
      this.unanswered("WebTransport got no answer, so UDP may be blocked");
    }, PATIENCE_MS[transport]);
  }

  /** A browser does not notice a relay that has vanished, or a network that has changed, for minutes. */
  private listen(): void {
    this.deadline = setTimeout(() => {
      if (this.silences >= MOST_SILENCES) return this.end(problem("connection_lost"), true);
      if (this.silences++ > 0) this.send(encode.heartbeat());
      this.listen();
    }, SILENCE_MS);
  }

  private read(stream: Deframer, chunk: Bytes): void {
    this.silences = 0;
    try {
      stream.push(chunk);
    } catch (error) {
      this.end(problem(error instanceof FormatError ? "protocol_violation" : "viewer_failed", error), false);
    }
    if (this.stage === "open") this.events.caughtUp();
  }

  private receive(message: Message | null): void {
    if (!message) return;
    if (message.kind === "problem" && message.fatal) {
      this.end(message.problem, !FINAL_PROBLEMS.has(message.problem.code));
    } else if (this.stage === "open") {
      this.events.message(message);
    } else if (message.kind === "welcome") {
      clearTimeout(this.deadline);
      this.stage = "open";
      this.events.welcomed(message, this.transport, this.fallback);
      this.listen();
    } else {
      throw new FormatError("a message came before Welcome");
    }
  }

  /** The relay's Problem did not arrive, so the close is all there is to go by. */
  private closed(code: number, reason: string): void {
    if (isProblemCode(reason)) this.end(problem(reason), !FINAL_PROBLEMS.has(reason));
    else if (code === CLOSE_TOKEN) this.end(problem("token_invalid"), false);
    else if (code === CLOSE_PROTOCOL) this.end(problem("protocol_violation"), false);
    else if (this.stage === "open") this.end(problem("connection_lost"), true);
    else this.unanswered("WebTransport could not connect");
  }

  private unanswered(reason: string): void {
    if (this.transport === "WebTransport") this.fallBack(reason);
    else this.end(problem("relay_unreachable"), true);
  }

  private end(why: Problem, retry: boolean): void {
    if (this.stage === "closed") return;
    this.close();
    this.events.ended(why, retry);
  }

  private hangUp(): void {
    clearTimeout(this.deadline);
    const { channel } = this;
    this.channel = null;
    channel?.close();
  }
}
