/** A line chart, with its limit as a dashed line. */

const MIN_WIDTH = 240;
const HEIGHT = 150;
/** Room for the labels. */
const LEFT = 70;
const TOP = 10;
const BOTTOM = HEIGHT - 18;

export interface Chart {
  /** Each is a fraction of the width, and a value. */
  points: [number, number][];
  limit: { name: string; value: number } | null;
  format(value: number): string;
  ends: [string, string];
  /** For those who cannot see it. */
  description: string;
}

function shape(tag: string, attributes: Record<string, string | number>, text = ""): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

export function drawChart(parent: HTMLElement, { points, limit, format, ends, description }: Chart): void {
  // One unit is a CSS pixel, so that the labels have the same size at any width.
  const width = Math.max(MIN_WIDTH, parent.clientWidth);
  const top = 1.2 * Math.max(1000, limit?.value ?? 0, ...points.map(([, value]) => value));
  const y = (value: number) => BOTTOM - (value / top) * (BOTTOM - TOP);
  const level = (value: number, kind: string) =>
    shape("line", { class: kind, x1: LEFT, x2: width, y1: y(value), y2: y(value) });
  const svg = shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description });
  for (const value of [0, top / 2, top]) {
    svg.append(
      level(value, "axis"),
      shape("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    );
  }
  if (limit) {
    const label = `${limit.name}: ${format(limit.value)}`;
    svg.append(level(limit.value, "limit"), shape("text", { x: LEFT + 4, y: y(limit.value) - 4 }, label));
  }
  const line = points.map(([across, value]) => `${LEFT + across * (width - LEFT)},${y(value)}`);
  svg.append(
    shape("polyline", { points: line.join(" ") }),
    shape("text", { x: LEFT, y: HEIGHT - 2 }, ends[0]),
    shape("text", { x: width, y: HEIGHT - 2, "text-anchor": "end" }, ends[1]),
  );
  parent.replaceChildren(svg);
}
