import { isProblemCode, problem } from "../problems.ts";
import type { Problem, Transport } from "../state.ts";
import { type Bytes, FormatError } from "../wire/bytes.ts";
import { Deframer } from "../wire/framing.ts";
import { encode, type Message, parseMessage } from "../wire/messages.ts";
import { BlockReceiver } from "./blocks.ts";
import type { Dialer, Socket, SocketEvents, Stream, Target } from "./socket.ts";

/** Blocked UDP produces no error, only silence, so WebTransport gets a short timeout. */
const WELCOME_TIMEOUT_MS: Record<Transport, number> = { WebTransport: 1500, WebSocket: 10_000 };

/** An idle connection sends heartbeats at this interval, and is considered lost after `MAX_SILENT_INTERVALS`. */
const KEEPALIVE_INTERVAL_MS = 3000;
/** The same where another relay could take over. */
const CLUSTER_KEEPALIVE_INTERVAL_MS = 1500;
const MAX_SILENT_INTERVALS = 3;
/** After a fallback to WebSocket, WebTransport is tried again after this long, and then ever more rarely. */
const FIRST_PROBE_DELAY_MS = 4000;
const MAX_PROBE_DELAY_MS = 60_000;

const PERMANENT_PROBLEMS = new Set([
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

/** One connection attempt, over WebTransport with a fallback to WebSocket, and the resulting connection. */
export class Connection {
  /** WebTransport timed out, so the next attempt should skip it. */
  stalled = false;
  private socket: Socket | null = null;
  private transport: Transport = "WebTransport";
  private fallback: string | null = null;
  private phase: "opening" | "open" | "closed" = "opening";
  private silentIntervals = 0;
  private keepaliveInterval = KEEPALIVE_INTERVAL_MS;
  private timer: ReturnType<typeof setTimeout> | undefined;
  /** The fallback was for want of an answer over UDP, which may change. */
  private isUdpBlocked = false;
  private probe: Socket | null = null;
  private probeTimer: ReturnType<typeof setTimeout> | undefined;
  /** Only over WebTransport. */
  private blocks: BlockReceiver | null = null;

  constructor(
    private readonly link: Target,
    private readonly dialer: Dialer,
    private readonly events: ConnectionEvents,
    /** How often WebTransport has been tried again, on this connection and the earlier ones. */
    public probes = 0,
  ) {}

  async open(stalledBefore: boolean): Promise<void> {
    if (this.link.webSocketOnly) return this.fallBack("the link asks for WebSocket");
    this.isUdpBlocked = stalledBefore;
    if (stalledBefore) return this.fallBack("WebTransport got no answer last time");
    try {
      this.dial("WebTransport", await this.dialer.webTransport(this.link));
    } catch (error) {
      this.fallBack(error instanceof Error ? error.message : "WebTransport could not start");
    }
  }

  send(bytes: Bytes, stream?: Stream): void {
    this.socket?.send(bytes, stream);
  }

  close(): void {
    this.phase = "closed";
    this.closeSocket();
    clearTimeout(this.probeTimer);
    this.probe?.close();
  }

  private scheduleProbe(): void {
    const delay = Math.min(MAX_PROBE_DELAY_MS, FIRST_PROBE_DELAY_MS * 2 ** this.probes);
    this.probeTimer = setTimeout(() => {
      this.probes++;
      this.scheduleProbe();
      // A failure means only that UDP is still blocked.
      this.tryWebTransport().catch(() => undefined);
    }, delay);
  }

  /** Ends this connection as soon as WebTransport gets through, so that the next one uses it. */
  private async tryWebTransport(): Promise<void> {
    this.probe?.close();
    const open = await this.dialer.webTransport(this.link);
    if (this.phase === "closed") return;
    const ignore = () => undefined;
    const opened = () => {
      this.stalled = false;
      this.end(problem("moved"), true);
    };
    this.probe = open({ opened, data: ignore, datagram: ignore, closed: ignore });
  }

  private fallBack(reason: string): void {
    this.fallback = reason;
    try {
      this.dial("WebSocket", (events) => this.dialer.webSocket(this.link, events));
    } catch (error) {
      this.end(problem("relay_unreachable", error), true);
    }
  }

  private dial(transport: Transport, open: (events: SocketEvents) => Socket): void {
    if (this.phase === "closed") return;
    this.closeSocket();
    this.transport = transport;
    const isCurrent = () => this.socket === socket;
    const receive = (message: Message) => {
      if (isCurrent()) this.receive(message);
    };
    const blocks = transport === "WebTransport" ? new BlockReceiver(receive, (bytes) => socket.send(bytes)) : null;
    this.blocks = blocks;
    const deliver = (body: Bytes, isFromPictures = false) => {
      const message = isCurrent() ? parseMessage(body) : null;
      if (blocks && message?.kind === "shard") blocks.onShard(message.shard);
      else if (blocks && message && isFromPictures) blocks.onStreamMessage(message, body.length);
      else if (message) receive(message);
    };
    const streams = [new Deframer(deliver), new Deframer((body) => deliver(body, true))];
    const socket: Socket = open({
      opened: () => {
        if (isCurrent()) socket.send(encode.hello(this.link.node, this.link.token, this.link.role, this.link.name));
      },
      data: (stream, chunk) => {
        if (isCurrent()) this.read(streams[stream], chunk);
      },
      datagram: (bytes) => {
        if (isCurrent()) this.read(new Deframer(deliver), bytes);
      },
      closed: (code, reason) => {
        if (isCurrent()) this.closed(code, reason);
      },
    });
    this.socket = socket;
    this.timer = setTimeout(() => {
      this.stalled ||= transport === "WebTransport";
      this.attemptFailed("WebTransport got no answer, so UDP may be blocked");
    }, WELCOME_TIMEOUT_MS[transport]);
  }

  /** A browser takes minutes to notice a vanished relay or a network change. */
  private scheduleKeepalive(): void {
    this.timer = setTimeout(() => {
      if (this.silentIntervals >= MAX_SILENT_INTERVALS) return this.end(problem("connection_lost"), true);
      if (this.silentIntervals > 0) this.send(encode.heartbeat());
      this.silentIntervals++;
      this.scheduleKeepalive();
    }, this.keepaliveInterval);
  }

  private read(stream: Deframer, chunk: Bytes): void {
    this.silentIntervals = 0;
    try {
      stream.push(chunk);
    } catch (error) {
      this.end(problem(error instanceof FormatError ? "protocol_violation" : "viewer_failed", error), false);
    }
    if (this.phase === "open") this.events.caughtUp();
  }

  private receive(message: Message): void {
    if (message.kind === "problem" && message.fatal) {
      this.end(message.problem, !PERMANENT_PROBLEMS.has(message.problem.code));
    } else if (this.phase === "open") {
      this.events.message(message);
      if (message.kind === "relays") this.onRelays(message.isDraining);
    } else if (message.kind === "welcome") {
      clearTimeout(this.timer);
      this.phase = "open";
      this.blocks?.announce();
      this.events.welcomed(message, this.transport, this.fallback);
      this.scheduleKeepalive();
      if (this.isUdpBlocked) this.scheduleProbe();
    } else {
      throw new FormatError("a message came before Welcome");
    }
  }

  private onRelays(isDraining: boolean): void {
    this.keepaliveInterval = CLUSTER_KEEPALIVE_INTERVAL_MS;
    if (isDraining) this.end(problem("relay_stopping"), true);
  }

  /** The relay's Problem message did not arrive, so the close code and reason are the only information. */
  private closed(code: number, reason: string): void {
    if (isProblemCode(reason)) this.end(problem(reason), !PERMANENT_PROBLEMS.has(reason));
    else if (code === CLOSE_TOKEN) this.end(problem("token_invalid"), false);
    else if (code === CLOSE_PROTOCOL) this.end(problem("protocol_violation"), false);
    else if (this.phase === "open") this.end(problem("connection_lost"), true);
    else this.attemptFailed("WebTransport could not connect");
  }

  private attemptFailed(reason: string): void {
    this.isUdpBlocked = true;
    if (this.transport === "WebTransport") this.fallBack(reason);
    else this.end(problem("relay_unreachable"), true);
  }

  private end(reason: Problem, retry: boolean): void {
    if (this.phase === "closed") return;
    this.close();
    this.events.ended(reason, retry);
  }

  private closeSocket(): void {
    clearTimeout(this.timer);
    this.blocks?.close();
    const { socket } = this;
    this.socket = null;
    socket?.close();
  }
}
