import type { Channel, ChannelMessage, Subscriptions } from "../channels.ts";
import type { ChannelReceipt } from "../commands.ts";
import type { Bytes } from "../wire/bytes.ts";
import { CHANNEL_OVERHEAD_BYTES, type ChannelData } from "../wire/channels.ts";
import { encode } from "../wire/messages.ts";
import { CONTROL, PICTURES, type Stream } from "./socket.ts";

export interface ChannelEvents {
  send(bytes: Bytes, stream?: Stream): void;
  message(message: ChannelMessage, receipt: ChannelReceipt): void;
}

/** Maps the host's channel names to the ids of the node's declaration, and keeps subscriptions and acks in step. */
export class ChannelClient {
  /** Includes channels outside the link's scopes, because a channel's index is its id. */
  private declared: readonly Channel[] = [];
  private connection = 0;

  constructor(
    private subscriptions: Subscriptions,
    private readonly events: ChannelEvents,
  ) {}

  /** A Channels message ends all subscriptions at the relay, so they are renewed here. */
  setDeclared(channels: readonly Channel[]): void {
    this.declared = channels;
    for (const [id, { name }] of channels.entries()) {
      const historyBytes = this.subscriptions.get(name);
      if (historyBytes !== undefined) this.events.send(encode.subscribe(id, true, historyBytes));
    }
  }

  setSubscriptions(subscriptions: Subscriptions): void {
    const previous = this.subscriptions;
    this.subscriptions = subscriptions;
    for (const [id, { name }] of this.declared.entries()) {
      const historyBytes = subscriptions.get(name);
      if (historyBytes === previous.get(name)) continue;
      this.events.send(encode.subscribe(id, historyBytes !== undefined, historyBytes ?? 0));
    }
  }

  /** Returns false if no channel of that name is declared on this connection. */
  send(name: string, data: Uint8Array): boolean {
    const id = this.declared.findIndex((channel) => channel.name === name);
    if (id < 0) return false;
    this.events.send(encode.channelData(id, data), this.declared[id].isBulk ? PICTURES : CONTROL);
    return true;
  }

  receive({ id, isDatagram, payload }: ChannelData): void {
    const weight = isDatagram ? 0 : payload.data.length + CHANNEL_OVERHEAD_BYTES;
    const receipt = { connection: this.connection, id, weight };
    const { name, delivery } = this.declared.at(id) ?? {};
    // A datagram can outlive the declaration that gave its id a meaning.
    if (isDatagram && delivery !== "unreliable") return;
    if (name !== undefined && this.subscriptions.has(name)) {
      this.events.message({ channel: name, ...payload }, receipt);
    } else {
      // The message was in flight when its subscription ended, and still counts against the relay's window.
      this.ack(receipt);
    }
  }

  /** Ignores a receipt from an earlier connection, whose window no longer exists. */
  ack({ connection, id, weight }: ChannelReceipt): void {
    if (connection === this.connection && weight > 0) this.events.send(encode.channelAck(id, weight));
  }

  disconnected(): void {
    this.declared = [];
    this.connection++;
  }
}
