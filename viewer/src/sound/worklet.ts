/** The audio thread's module. Each message to its node's port is a port that brings `SoundBlock`s. */

import { PROCESSOR_NAME, type SoundBlock } from "./format.ts";
import { JitterBuffer } from "./jitter-buffer.ts";

declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: typeof AudioWorkletProcessor): void;

class SoundProcessor extends AudioWorkletProcessor {
  private readonly buffer = new JitterBuffer();
  private source: MessagePort | undefined;

  constructor() {
    super();
    this.port.onmessage = ({ data: source }: MessageEvent<MessagePort>) => {
      this.source?.close();
      this.source = source;
      source.onmessage = ({ data }: MessageEvent<SoundBlock>) => this.buffer.push(data);
    };
  }

  process(_inputs: unknown, [output]: Float32Array[][]): boolean {
    this.buffer.pull(output);
    return true;
  }
}

registerProcessor(PROCESSOR_NAME, SoundProcessor);
