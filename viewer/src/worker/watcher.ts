import { UpdateDecoder } from "../codec/decoder.ts";
import { Feature } from "../codec/format.ts";
import type { Pixels } from "../codec/picture.ts";
import { problem } from "../problems.ts";
import type { Problem } from "../state.ts";
import type { Bytes } from "../wire/bytes.ts";
import { encode } from "../wire/messages.ts";
import { Backoff } from "./backoff.ts";
import { CodecBans } from "./codec-bans.ts";
import { FenceTracker } from "./fences.ts";
import type { Media } from "./media.ts";
import type { Painter } from "./painter.ts";
import { Pipeline } from "./pipeline.ts";
import { CodecError } from "./video.ts";

export interface Target {
  readonly monitor: number;
  readonly preset: string;
}

export interface WatcherEvents {
  send(bytes: Bytes): void;
  painted(picture: Pixels): void;
  /** Updates keep failing to decode. The problem applies until the next paint. */
  decodeFailed(problem: Problem): void;
}

/** Watches one monitor: sends Watch, acks and fences, and restarts when an update fails to decode. */
export class Watcher {
  private target: Target | null = null;
  private active: { pipeline: Pipeline; release(): void; painted: boolean } | null = null;
  private readonly codecs: CodecBans;
  private readonly fences = new FenceTracker();
  private readonly backoff = new Backoff();
  private retry: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly media: Media,
    private readonly painter: Painter,
    private readonly events: WatcherEvents,
  ) {
    this.codecs = new CodecBans(media.codecs | Feature.columns | Feature.strip | Feature.unfinishedUpdates);
  }

  /** A null target stops watching. */
  watch(target: Target | null): void {
    const before = this.target;
    if (before?.monitor === target?.monitor && before?.preset === target?.preset) return;
    this.stop();
    this.target = target;
    if (before && before.monitor !== target?.monitor) this.events.send(encode.unwatch(before.monitor));
    if (target) this.start(target);
  }

  /** False during the backoff after a decoding failure. */
  isWatching(monitor: number): boolean {
    return this.active !== null && monitor === this.target?.monitor;
  }

  /** Queues an update of the watched monitor. The pipeline will ack the update. */
  push(update: Bytes): void {
    this.active?.pipeline.push(update);
  }

  /** Resolves when the canvas holds an exact copy of the monitor from some time after this call. */
  fence(): Promise<void> {
    const reached = this.fences.wait();
    this.sendFence();
    return reached;
  }

  /** For a monitor that is no longer shown. */
  dropFences(): void {
    this.fences.drop();
  }

  fenceReached(monitor: number, id: number): void {
    if (monitor === this.target?.monitor) this.active?.pipeline.mark(() => this.fences.reached(id));
  }

  /** Processes what `push` and `fenceReached` have queued. */
  run(pictureDelayMs = 0): void {
    if (this.target && this.active && this.codecs.expire(performance.now())) {
      this.stop();
      this.start(this.target);
    }
    void this.active?.pipeline.run(pictureDelayMs);
  }

  private start(target: Target): void {
    this.events.send(encode.watch(target.monitor, target.preset, this.codecs.allowed));
    const decoders = this.media.decoders();
    const pipeline = new Pipeline(new UpdateDecoder(this.media.zstd, decoders), this.painter, {
      finished: (...ack) => this.events.send(encode.ack(target.monitor, ...ack)),
      painted: (picture) => this.painted(picture),
      failed: (error) => this.recover(target, error),
    });
    this.active = { pipeline, release: () => decoders.close(), painted: false };
  }

  private stop(): void {
    clearTimeout(this.retry);
    this.active?.pipeline.close();
    this.active?.release();
    this.active = null;
    this.fences.restart();
  }

  private painted(picture: Pixels): void {
    if (this.active && !this.active.painted) {
      this.active.painted = true;
      this.backoff.succeeded(performance.now());
      this.sendFence();
    }
    this.events.painted(picture);
  }

  private sendFence(): void {
    if (!this.target || !this.active?.painted) return;
    const id = this.fences.unsent();
    if (id !== null) this.events.send(encode.fence(this.target.monitor, id));
  }

  private recover(target: Target, error: unknown): void {
    console.warn("framewire: asking for a keyframe after", error);
    this.stop();
    if (error instanceof CodecError && this.codecs.allowed & error.codec) {
      this.codecs.ban(error.codec, performance.now());
      this.start(target);
      return;
    }
    const delay = this.backoff.failed(performance.now());
    if (this.backoff.failures === 1) {
      this.start(target);
      return;
    }
    this.events.decodeFailed(problem("decode_failed", error));
    this.retry = setTimeout(() => this.start(target), delay);
  }
}
