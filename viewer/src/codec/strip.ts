import { MAX_STRIP_AREA, type Rect } from "./format.ts";
import { BLACK, type Pixels } from "./picture.ts";
import { EVEN, RangeDecoder } from "./range-decoder.ts";

const PLANES = 3;
/** Where G, R and B are in a word of the picture. */
const CHANNEL_SHIFTS = [8, 0, 16];
const NEIGHBOUR_CLASSES = 8;
const PLANE_CLASSES = 3;
const MAX_EXPONENT = 7;

/** Where a context's probabilities start. The zero flag's is the first. */
const EXPONENT = 1;
const MANTISSA = EXPONENT + MAX_EXPONENT;
const SIGN = MANTISSA + MAX_EXPONENT;
const CONTEXT_LENGTH = SIGN + 9;

function readResidual(decoder: RangeDecoder, context: number, neighbours: number, before: number): number {
  if (decoder.bit(context) === 0) return 0;
  const isNegative = decoder.bit(context + SIGN + 3 * (Math.sign(neighbours) + 1) + Math.sign(before) + 1);
  let exponent = 0;
  while (exponent < MAX_EXPONENT && decoder.bit(context + EXPONENT + exponent)) exponent++;
  let magnitude = 1;
  for (let bit = 0; bit < exponent; bit++) magnitude = 2 * magnitude + decoder.bit(context + MANTISSA + exponent - 1);
  return isNegative ? -magnitude : magnitude;
}

/** Decodes Strips, and keeps the probabilities that they share. */
export class StripModel {
  private readonly probabilities = new Uint16Array(PLANES * NEIGHBOUR_CLASSES * PLANE_CLASSES * CONTEXT_LENGTH);
  /** Of each plane of each pixel of the current strip. */
  private readonly values = new Int16Array(PLANES * MAX_STRIP_AREA);
  private readonly residuals = new Int16Array(PLANES * MAX_STRIP_AREA);

  clear(): void {
    this.probabilities.fill(EVEN);
  }

  paint(picture: Pixels, rect: Rect, data: Uint8Array): void {
    const decoder = new RangeDecoder(data, this.probabilities);
    const stride = PLANES * rect.width;
    // The first pixel is its own neighbour.
    this.values.fill(0, 0, PLANES);
    this.residuals.fill(0, 0, PLANES);
    for (let y = 0, at = 0; y < rect.height; y++) {
      const start = (rect.y + y) * picture.width + rect.x;
      for (let x = 0; x < rect.width; x++, at += PLANES) {
        const left = x > 0 ? at - PLANES : Math.max(0, at - stride);
        const above = y > 0 ? at - stride : left;
        const aboveLeft = x > 0 && y > 0 ? above - PLANES : left;
        picture.words[start + x] = this.readPixel(decoder, at, left, above, aboveLeft);
      }
    }
    decoder.finish();
  }

  private readPixel(decoder: RangeDecoder, at: number, left: number, above: number, aboveLeft: number): number {
    const { values, residuals } = this;
    let word = BLACK;
    let green = 0;
    let residual = 0;
    for (let plane = 0; plane < PLANES; plane++) {
      const low = Math.min(values[left + plane], values[above + plane]);
      const high = Math.max(values[left + plane], values[above + plane]);
      const predicted = green + Math.max(low, Math.min(high, low + high - values[aboveLeft + plane]));
      const activity = Math.abs(residuals[left + plane]) + Math.abs(residuals[above + plane]);
      const neighbourClass = Math.min(32 - Math.clz32(activity), NEIGHBOUR_CLASSES - 1);
      const planeClass = Math.min(Math.abs(residual), PLANE_CLASSES - 1);
      const context = ((plane * NEIGHBOUR_CLASSES + neighbourClass) * PLANE_CLASSES + planeClass) * CONTEXT_LENGTH;
      residual = readResidual(decoder, context, residuals[left + plane] + residuals[above + plane], residual);
      const channel = (predicted + residual) & 0xff;
      values[at + plane] = channel - green;
      residuals[at + plane] = residual;
      word |= channel << CHANNEL_SHIFTS[plane];
      if (plane === 0) green = channel;
    }
    return word;
  }
}
