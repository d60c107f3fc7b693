import type { Link } from "../link.ts";
import type { Bytes } from "../wire/bytes.ts";

export const CONTROL = 0;
export const PICTURES = 1;
export type Stream = typeof CONTROL | typeof PICTURES;

/** One transport to the relay. It carries bytes and knows nothing of messages. */
export interface Channel {
  /** Sends on the control stream. Only after `opened`. */
  send(bytes: Bytes): void;
  close(): void;
}

/** None of these is called before the channel has been returned. They may still be called after `close`. */
export interface ChannelEvents {
  opened(): void;
  data(stream: Stream, chunk: Bytes): void;
  /** `code` is 0 if the relay gave none. */
  closed(code: number, reason: string): void;
}

export interface Dialer {
  webSocket(link: Link, events: ChannelEvents): Channel;
  /** Looks up what an attempt needs. Rejects with the reason if there can be none. */
  webTransport(link: Link): Promise<(events: ChannelEvents) => Channel>;
}
