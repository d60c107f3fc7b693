/** Forward error correction: on a lossy link the relay sends each update as a block of datagrams, some of them parity. */

import { type Bytes, FormatError, Reader } from "../wire/bytes.ts";
import { encode, type Message, parseMessage, type Shard } from "../wire/messages.ts";

const MAX_SHARD_LENGTH = 1120;
const MIN_SHARD_LENGTH = 600;
const MAX_DATA_SHARDS = 32;
const DATA_SHARDS_PER_PARITY = 10;
const ALL_SHARDS = 2 ** MAX_DATA_SHARDS - 1;
/** The blocks that may be unacked. */
const WINDOW = 32;
const ACK_EVERY = 8;
/** How long to wait for another shard. The relay may pause for a round trip within a block. */
const SHARD_TIMEOUT_MS = 300;
/** A relay waits for acks long before it has sent this much behind a missing block. */
const MAX_HELD_BYTES = 256 * 2 ** 20;
/** What a held message counts besides its length. */
const MESSAGE_OVERHEAD = 256;

class Block {
  private readonly dataShards: number;
  private readonly parityShards: number;
  private readonly shardLength: number;
  /** The data shards in order. */
  private readonly data: Bytes;
  private readonly parities: (Bytes | undefined)[] = [];
  private readonly lost: Set<number>;

  constructor(
    private readonly length: number,
    readonly followsBlock: boolean,
  ) {
    this.dataShards = Math.ceil(length / MAX_SHARD_LENGTH);
    if (length === 0 || this.dataShards > MAX_DATA_SHARDS) throw new FormatError("a block is empty or too long");
    this.parityShards = Math.ceil(this.dataShards / DATA_SHARDS_PER_PARITY);
    this.shardLength = Math.max(MIN_SHARD_LENGTH, Math.ceil(length / this.dataShards));
    this.data = new Uint8Array(this.dataShards * this.shardLength);
    this.lost = new Set(Array(this.dataShards).keys());
  }

  get shards(): number {
    return this.dataShards + this.parityShards;
  }

  /** A bit for each data shard that is not here. */
  get missing(): number {
    return [...this.lost].reduce((bits, index) => bits + 2 ** index, 0);
  }

  add({ length, index, data }: Shard): void {
    if (length !== this.length || index >= this.shards || data.length !== this.shardLength) {
      throw new FormatError("a shard does not fit its block");
    }
    if (index < this.dataShards) this.set(index, data);
    else this.parities[index - this.dataShards] = data;
    for (const [group, parity] of this.parities.entries()) if (parity) this.restore(group, parity);
  }

  update(): Message {
    const message = parseMessage(new Reader(this.data).bytes());
    if (message?.kind !== "update") throw new FormatError("a block holds no update");
    return message;
  }

  private set(index: number, data: Bytes): void {
    this.data.set(data, index * this.shardLength);
    this.lost.delete(index);
  }

  private restore(group: number, parity: Bytes): void {
    const lost = [...this.lost].filter((index) => index % this.parityShards === group);
    if (lost.length !== 1) return;
    const restored = parity.slice();
    // The lost shard's own bytes are still zeros.
    for (let index = group; index < this.dataShards; index += this.parityShards) {
      for (let at = 0; at < restored.length; at++) restored[at] ^= this.data[index * this.shardLength + at];
    }
    this.set(lost[0], restored);
  }
}

/** Restores updates from their shards, and merges them with the pictures stream in the order of sending. */
export class BlockReceiver {
  private readonly blocks = new Map<number, Block>();
  /** Messages of the stream that have not been passed on, markers included. */
  private readonly held: { message: Message; size: number }[] = [];
  private heldBytes = 0;
  /** The number of blocks that have been passed on. */
  private delivered = 0;
  /** Each block before this one is whole, or its missing shards have been requested. */
  private checked = 0;
  /** The number of blocks that are known to have been sent. */
  private known = 0;
  private timer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly deliver: (message: Message) => void,
    private readonly send: (bytes: Bytes) => void,
  ) {}

  /** Tells the relay that it may send blocks. */
  announce(): void {
    this.send(encode.blockAck(0));
  }

  onShard(shard: Shard): void {
    this.noteSent(shard.block);
    if (shard.block < this.delivered) return;
    const block = this.blocks.get(shard.block) ?? new Block(shard.length, shard.followsBlock);
    this.blocks.set(shard.block, block);
    block.add(shard);
    // Shards are sent in order, so those before this one have arrived or are lost.
    this.checkBefore(shard.block + Number(shard.index + 1 === block.shards));
    this.flush();
    this.restartTimer();
  }

  /** Takes the next message of the pictures stream, and its length. */
  onStreamMessage(message: Message, length: number): void {
    if (message.kind === "blockMarker") this.noteSent(message.block);
    const size = length + MESSAGE_OVERHEAD;
    this.heldBytes += size;
    if (this.heldBytes > MAX_HELD_BYTES) throw new FormatError("a missing block was never sent again");
    this.held.push({ message, size });
    this.flush();
    if (message.kind === "blockMarker") this.restartTimer();
  }

  close(): void {
    clearTimeout(this.timer);
  }

  private flush(): void {
    for (let message = this.pop(); message; message = this.pop()) this.deliver(message);
  }

  private pop(): Message | undefined {
    let next = this.held.at(0)?.message;
    while (next?.kind === "blockMarker" && next.block < this.delivered) {
      this.popHeld();
      next = this.held.at(0)?.message;
    }
    const isMarkerNext = next?.kind === "blockMarker";
    const block = this.blocks.get(this.delivered);
    if (block?.missing === 0 && (isMarkerNext || block.followsBlock)) {
      this.blocks.delete(this.delivered++);
      this.checked = Math.max(this.checked, this.delivered);
      if (this.delivered % ACK_EVERY === 0) this.send(encode.blockAck(this.delivered));
      return block.update();
    }
    return isMarkerNext ? undefined : this.popHeld();
  }

  private popHeld(): Message | undefined {
    const first = this.held.shift();
    this.heldBytes -= first?.size ?? 0;
    return first?.message;
  }

  private noteSent(block: number): void {
    if (block >= this.delivered + WINDOW) throw new FormatError("more blocks are unacked than allowed");
    this.known = Math.max(this.known, block + 1);
  }

  private checkBefore(end: number): void {
    for (; this.checked < end; this.checked++) {
      const missing = this.blocks.get(this.checked)?.missing ?? ALL_SHARDS;
      if (missing !== 0) this.send(encode.blockAck(this.delivered, this.checked, missing));
    }
  }

  private restartTimer(): void {
    clearTimeout(this.timer);
    if (this.checked < this.known) this.timer = setTimeout(() => this.checkBefore(this.known), SHARD_TIMEOUT_MS);
  }
}
