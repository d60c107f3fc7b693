export const SAMPLE_RATE = 48_000;
export const PROCESSOR_NAME = "framewire-sound";

/** One decoded packet, on its way from a worker to the audio thread. */
export interface SoundBlock {
  readonly left: Float32Array<ArrayBuffer>;
  readonly right: Float32Array<ArrayBuffer>;
  /** Nothing was due before it, so an empty buffer does not mean that it is late. */
  readonly followsSilence: boolean;
}
