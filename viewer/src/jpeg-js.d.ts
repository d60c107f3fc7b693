/** The package has types only for its entry point, which also contains an encoder. */
declare module "jpeg-js/lib/decoder.js" {
  export default function decode(
    data: Uint8Array,
    options: { useTArray: true },
  ): { width: number; height: number; data: Uint8Array<ArrayBuffer> };
}
