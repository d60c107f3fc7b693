import type { Link } from "../link.ts";
import type { Bytes } from "../wire/bytes.ts";

export const CONTROL = 0;
export const PICTURES = 1;
export type Stream = typeof CONTROL | typeof PICTURES;

/** A WebSocket or WebTransport connection to the relay. Carries bytes, and knows nothing of messages. */
export interface Socket {
  /** Only after `opened`. The default stream is `CONTROL`. */
  send(bytes: Bytes, stream?: Stream): void;
  close(): void;
}

/** No callback runs before the socket has been returned. Callbacks may still run after `close`. */
export interface SocketEvents {
  opened(): void;
  data(stream: Stream, chunk: Bytes): void;
  datagram(bytes: Bytes): void;
  /** `code` is 0 if the relay gave none. */
  closed(code: number, reason: string): void;
}

/** A link, at its own relay or at another of the cluster. */
export interface Target extends Link {
  /** Another relay's port and certificate hashes. A page cannot fetch them from a relay whose certificate is self-signed. */
  readonly offer?: { readonly port: number | null; readonly hashes: readonly string[] };
}

export interface Dialer {
  webSocket(link: Target, events: SocketEvents): Socket;
  /** Fetches the port and certificate hashes. Rejects with the reason if WebTransport is unavailable. */
  webTransport(link: Target): Promise<(events: SocketEvents) => Socket>;
}
