import { parseSound } from "../wire/builtin.ts";
import type { Bytes } from "../wire/bytes.ts";
import { SAMPLE_RATE, type SoundBlock } from "./format.ts";

const PACKET_MICROSECONDS = 10_000;
/** A longer gap in the sequence is silence, and not concealed as a loss. */
const MAX_LOSS = 8;
/** An Opus packet without a frame, for which a decoder conceals a loss. */
const LOST = Uint8Array.of(0xf4);
const MAX_QUEUED_PACKETS = 100;
/** Sound passes several buffers that a picture does not. This brings the two to within 40 ms of each other. */
const PICTURE_DELAY_MS = 20;

/** Decodes the sound channel's messages in a worker, and posts the samples straight to the audio thread. */
export class SoundDecoder {
  private decoder: AudioDecoder | undefined;
  private expected: number | undefined;
  private timestamp = 0;
  private arrivedAt = Number.NEGATIVE_INFINITY;
  /** For each packet in the decoder, whether it follows silence. */
  private pending: boolean[] = [];

  constructor(private readonly port: MessagePort) {}

  /** How long a picture should wait for its sound: not at all during silence. */
  get pictureDelayMs(): number {
    return 1000 * (performance.now() - this.arrivedAt) < MAX_LOSS * PACKET_MICROSECONDS ? PICTURE_DELAY_MS : 0;
  }

  push(payload: Bytes): void {
    const packet = parseSound(payload);
    if (!packet || packet.opus.length === 0) return;
    this.arrivedAt = performance.now();
    // As a signed 32-bit difference, because sequence numbers wrap.
    const lost = this.expected === undefined ? Number.POSITIVE_INFINITY : (packet.sequence - this.expected) | 0;
    const followsSilence = Math.abs(lost) > MAX_LOSS;
    // Its place has been filled already.
    if (lost < 0 && !followsSilence) return;
    this.expected = packet.sequence + 1;
    for (let count = followsSilence ? 0 : lost; count > 0; count--) this.decode(LOST, false);
    this.decode(packet.opus, followsSilence);
  }

  private decode(data: Uint8Array, followsSilence: boolean): void {
    // An error closes the decoder.
    if (this.decoder?.state !== "configured") {
      this.pending = [];
      this.decoder = new AudioDecoder({ output: (samples) => this.post(samples), error: () => undefined });
      this.decoder.configure({ codec: "opus", sampleRate: SAMPLE_RATE, numberOfChannels: 2 });
    }
    if (this.decoder.decodeQueueSize > MAX_QUEUED_PACKETS) return;
    this.pending.push(followsSilence);
    this.decoder.decode(new EncodedAudioChunk({ type: "key", timestamp: this.timestamp, data }));
    this.timestamp += PACKET_MICROSECONDS;
  }

  private post(samples: AudioData): void {
    const [left, right] = [0, samples.numberOfChannels - 1].map((planeIndex) => {
      const plane = new Float32Array(samples.numberOfFrames);
      samples.copyTo(plane, { planeIndex, format: "f32-planar" });
      return plane;
    });
    samples.close();
    const block: SoundBlock = { left, right, followsSilence: this.pending.shift() ?? false };
    this.port.postMessage(block, [left.buffer, right.buffer]);
  }
}
