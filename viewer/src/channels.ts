// Channels that a node declares: streams of opaque messages beside the picture.

export type ChannelDirection = "to-viewers" | "to-node" | "both" | "unknown";

export type ChannelDelivery = "unicast" | "broadcast" | "latest" | "snapshot-then-tail" | "unreliable" | "unknown";

export interface Channel {
  readonly name: string;
  readonly direction: ChannelDirection;
  /** Which subscribers receive the node's messages. */
  readonly delivery: ChannelDelivery;
  /** The scope that a link needs to subscribe or to send. */
  readonly scope: string;
  /** Only the holder of control may send to the node. */
  readonly needsControl: boolean;
  /** A relay that records the node also records the node's messages on this channel. */
  readonly isRecorded: boolean;
  /** @internal Messages to the node go on the pictures stream, so that input does not wait behind them. */
  readonly isBulk: boolean;
}

/** A message from the node. The snapshot flags are set only on a `snapshot-then-tail` channel. */
export interface ChannelMessage {
  /** The channel's name. */
  readonly channel: string;
  readonly data: Uint8Array<ArrayBuffer>;
  /** The message is part of a snapshot. */
  readonly isSnapshot: boolean;
  /** The first part of a snapshot: discard all state built from earlier messages. */
  readonly isSnapshotStart: boolean;
  /** The last part of a snapshot. Live messages follow. */
  readonly isSnapshotEnd: boolean;
}

/** @internal The most that a relay asks of a node. */
export const MAX_HISTORY_BYTES = 128 << 10;

export interface SubscribeOptions {
  /**
   * On a `snapshot-then-tail` channel, the bytes of history to ask for: at most 128 KiB, which is the default. A
   * snapshot that another viewer shares may hold more.
   */
  readonly historyBytes?: number;
}

/** @internal Maps the name of each subscribed channel to its `historyBytes`. */
export type Subscriptions = ReadonlyMap<string, number>;

/** @internal */
export const MAX_CHANNEL_MESSAGE_LENGTH = 32 << 10;
