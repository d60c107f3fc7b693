/** The fields of the messages about declared channels. */

import type { Channel, ChannelDelivery, ChannelDirection, ChannelMessage } from "../channels.ts";
import type { Fields } from "./fields.ts";

/** Both lists are numbered from 1 on the wire. */
const DIRECTIONS: readonly ChannelDirection[] = ["to-viewers", "to-node", "both"];
const DELIVERIES: readonly ChannelDelivery[] = ["unicast", "broadcast", "latest", "snapshot-then-tail", "unreliable"];

const FLAG_SNAPSHOT_START = 1;
const FLAG_SNAPSHOT = 2;
const FLAG_SNAPSHOT_END = 4;
const FLAG_DATAGRAM = 32;
const PRIORITY_BULK = 3;

/** Added to a message's length in acks, so that empty messages are paced too. */
export const CHANNEL_OVERHEAD_BYTES = 16;

export interface ChannelData {
  /** The channel's index in the last Channels message. */
  readonly id: number;
  /** It is not acked. */
  readonly isDatagram: boolean;
  readonly payload: Omit<ChannelMessage, "channel">;
}

export function readChannel(f: Fields): Channel {
  const name = f.text();
  const direction = DIRECTIONS[f.uint() - 1] ?? "unknown";
  const isBulk = f.uint() === PRIORITY_BULK;
  const delivery = DELIVERIES[f.uint() - 1] ?? "unknown";
  return { name, direction, delivery, scope: f.text(), needsControl: f.bool(), isRecorded: f.bool(), isBulk };
}

export function readChannelData(f: Fields): ChannelData {
  const id = f.uint();
  f.uint(); // viewer
  const flags = f.uint();
  const payload = {
    // Copied, because posting a view would clone the whole chunk behind it.
    data: f.bytes().slice(),
    isSnapshot: (flags & FLAG_SNAPSHOT) !== 0,
    isSnapshotStart: (flags & FLAG_SNAPSHOT_START) !== 0,
    isSnapshotEnd: (flags & FLAG_SNAPSHOT_END) !== 0,
  };
  return { id, isDatagram: (flags & FLAG_DATAGRAM) !== 0, payload };
}
