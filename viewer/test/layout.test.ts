import assert from "node:assert/strict";
import { test } from "node:test";
import { contentSize, isCrisp, place } from "../src/element/layout.ts";

const size = (width: number, height: number) => ({ width, height });
const HD = size(1920, 1080);

for (const [name, viewport, ratio, scaling, expected] of [
  ["fit shrinks and centres", size(960, 1001), 1, "fit", [0, 230, 960, 540]],
  ["fit does not enlarge", size(2561, 1441), 1, "fit", [320, 180, 1920, 1080]],
  ["fit stops at one CSS pixel on HiDPI", size(5120, 2880), 2, "fit", [640, 360, 3840, 2160]],
  ["actual is in device pixels", size(3840, 2160), 2, "actual", [960, 540, 1920, 1080]],
  ["actual overflows to the right and down only", size(800, 600), 1.25, "actual", [0, 0, 1920, 1080]],
  ["fill is exact at the monitor's size", HD, 1, "fill", [0, 0, 1920, 1080]],
  ["fill stays at the origin with a few pixels to spare", size(1925, 1083), 1, "fill", [0, 0, 1920, 1080]],
  ["fill keeps 1:1 on a taller screen", size(1924, 1200), 1, "fill", [2, 60, 1920, 1080]],
  ["fill doubles exactly on HiDPI", size(3842, 2162), 2, "fill", [0, 0, 3840, 2160]],
  ["fill enlarges", size(2560, 1440), 1, "fill", [0, 0, 2560, 1440]],
  ["fill shrinks", size(1280, 1080), 1, "fill", [0, 180, 1280, 720]],
  ["an empty stage gives no zero or NaN", size(0, 0), 1, "fill", [0, 0, 1, 1]],
] as const) {
  test(name, () => {
    const { left, top, width, height } = place(HD, viewport, ratio, scaling);
    assert.deepEqual([left, top, width, height], expected);
  });
}

test("a picture takes its monitor's size only if it is that monitor, shrunk", () => {
  assert.deepEqual(contentSize(size(800, 450), HD), HD);
  assert.deepEqual(contentSize(size(1024, 768), HD), size(1024, 768));
  assert.deepEqual(contentSize(HD, size(1280, 720)), HD);
  assert.deepEqual(contentSize(HD, null), HD);
});

test("smoothing is off only at whole multiples", () => {
  const crisp = (scale: number) => isCrisp(HD, { left: 0, top: 0, ...size(1920 * scale, 1080 * scale) });
  assert.deepEqual([0.5, 1, 1.5, 2].map(crisp), [false, true, false, true]);
});
