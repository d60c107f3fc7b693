import { Codec } from "../codec/format.ts";
import type { VideoChunk } from "../codec/lossy.ts";

const CODEC_STRINGS: Record<Codec, string> = {
  [Codec.h264]: "avc1.640028",
  [Codec.vp8]: "vp8",
  [Codec.vp9]: "vp09.00.41.08",
};
const COLOR_SPACE: VideoColorSpaceInit = {
  matrix: "smpte170m",
  primaries: "bt709",
  transfer: "iec61966-2-1",
};
const H264_444 = "avc1.f40028";
const NAL_SPS = 7;

/** Firefox converts every frame to RGB as if its range were limited, and no feature test reveals that. */
export function decodesFullRange(): boolean {
  return !/\bGecko\/\d/.test(navigator.userAgent);
}

/** The codecs that this browser decodes, with the acceleration to request for each. */
export type VideoSupport = ReadonlyMap<Codec, HardwareAcceleration>;

export async function probeVideo(): Promise<VideoSupport> {
  const support = new Map<Codec, HardwareAcceleration>();
  if (typeof VideoDecoder === "undefined") return support;
  const probe = async (codec: Codec) => {
    // Software first: the pixels are needed in memory, and hardware decoders tend to buffer frames.
    for (const hardwareAcceleration of ["prefer-software", "no-preference"] as const) {
      const config = { codec: CODEC_STRINGS[codec], hardwareAcceleration, optimizeForLatency: true };
      const answer = await VideoDecoder.isConfigSupported(config).catch(() => null);
      if (!answer?.supported) continue;
      support.set(codec, hardwareAcceleration);
      return;
    }
  };
  await Promise.all(Object.values(Codec).map(probe));
  return support;
}

/** Whether H.264 in 4:4:4 decodes. A browser that mishandles the range is not trusted with it. */
export async function decodesFullChroma(support: VideoSupport): Promise<boolean> {
  const hardwareAcceleration = support.get(Codec.h264);
  if (!hardwareAcceleration || !decodesFullRange()) return false;
  const answer = await VideoDecoder.isConfigSupported({ codec: H264_444, hardwareAcceleration }).catch(() => null);
  return answer?.supported === true;
}

/** The configuration for the video that starts at this key frame. */
export function videoConfig(key: VideoChunk, support: VideoSupport): VideoDecoderConfig {
  return {
    codec: (key.codec === Codec.h264 ? h264CodecString(key.data) : null) ?? CODEC_STRINGS[key.codec],
    codedWidth: key.width,
    codedHeight: key.height,
    colorSpace: { ...COLOR_SPACE, fullRange: key.fullRange },
    hardwareAcceleration: support.get(key.codec),
    optimizeForLatency: true,
  };
}

/** Takes the profile and level from the SPS, because a hardware decoder is configured for those. */
function h264CodecString(data: Uint8Array): string | null {
  for (let at = 0; at + 7 <= data.length; at++) {
    if (data[at] === 0 && data[at + 1] === 0 && data[at + 2] === 1 && (data[at + 3] & 0x1f) === NAL_SPS) {
      return `avc1.${Array.from(data.subarray(at + 4, at + 7), (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
    }
  }
  return null;
}
