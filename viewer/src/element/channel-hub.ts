import { type ChannelMessage, MAX_CHANNEL_MESSAGE_LENGTH, type Subscriptions } from "../channels.ts";
import type { Bytes } from "../wire/bytes.ts";

/** Shares the node's channels between the element's host and the element's own features. */
export class ChannelHub {
  /** The host's subscriptions, with their `historyBytes`. */
  readonly host = new Map<string, number>();
  private readonly listeners = new Map<string, (data: Bytes) => void>();

  constructor(
    private readonly onChange: () => void,
    private readonly post: (name: string, data: Bytes) => void,
  ) {}

  get subscriptions(): Subscriptions {
    return new Map([...[...this.listeners.keys()].map((name) => [name, 0] as const), ...this.host]);
  }

  /** Subscribes one of the element's features, or with null unsubscribes it. */
  listen(name: string, listener: ((data: Bytes) => void) | null): void {
    const wasSubscribed = this.listeners.has(name);
    if (listener) this.listeners.set(name, listener);
    else this.listeners.delete(name);
    if (wasSubscribed !== (listener !== null)) this.onChange();
  }

  send(name: string, data: Bytes): void {
    if (data.length > MAX_CHANNEL_MESSAGE_LENGTH) {
      throw new RangeError(`A channel message has at most ${MAX_CHANNEL_MESSAGE_LENGTH} bytes.`);
    }
    this.post(name, data);
  }

  /** Returns whether the host takes the message too. The worker may have posted it before it learnt otherwise. */
  deliver({ channel, data }: ChannelMessage): boolean {
    this.listeners.get(channel)?.(data);
    return this.host.has(channel);
  }
}
