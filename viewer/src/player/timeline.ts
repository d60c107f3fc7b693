/** The slider, and the marks under it. */

import { byId, setText } from "../page/dom.ts";
import { clock, holding } from "../page/words.ts";
import type { Outline, Span } from "./archive.ts";
import type { Screen } from "./screen.ts";

const SVG = "http://www.w3.org/2000/svg";
const STEPS_MS: Record<string, number | undefined> = {
  ArrowLeft: -1000,
  ArrowDown: -1000,
  ArrowRight: 1000,
  ArrowUp: 1000,
  PageDown: -10_000,
  PageUp: 10_000,
  Home: Number.NEGATIVE_INFINITY,
  End: Number.POSITIVE_INFINITY,
};

/** Returns whether the key is one of the slider's. */
export function stepByKey(screen: Screen, key: string): boolean {
  const step = STEPS_MS[key];
  if (step !== undefined) screen.seek(screen.position + step);
  return step !== undefined;
}

function mark(kind: string, spans: readonly Span[]): SVGElement {
  const path = document.createElementNS(SVG, "path");
  const [top, height] = kind === "activity" ? [0, 5] : kind === "gap" ? [0, 10] : [7, 3];
  path.setAttribute("class", kind);
  path.setAttribute("d", spans.map(({ from, to }) => `M${from} ${top}H${to}v${height}H${from}z`).join(""));
  return path;
}

export function drawMarks({ duration, activity, turns, gaps }: Outline): void {
  const marks = {
    activity: activity.map(([from, to]) => ({ from, to })),
    agent: turns.filter(({ role }) => role === "agent"),
    person: turns.filter(({ role }) => role !== "agent"),
    gap: gaps,
  };
  byId("marks").setAttribute("viewBox", `0 0 ${Math.max(1, duration)} 10`);
  byId("marks").replaceChildren(...Object.entries(marks).map(([kind, spans]) => mark(kind, spans)));
  for (const [kind, spans] of Object.entries(marks)) byId(`key-${kind}`).hidden = spans.length === 0;
  byId("slider").onpointermove = ({ offsetX }) => {
    const at = (duration * offsetX) / byId("slider").clientWidth;
    const isThen = ({ from, to }: Span) => from <= at && at <= to;
    const turn = turns.find(isThen);
    byId("slider").title = [clock(at), turn && holding(turn), gaps.find(isThen)?.message].filter(Boolean).join("  ");
  };
}

export function setUpTimeline(screen: Screen): void {
  const slider = byId("slider") as HTMLInputElement;
  slider.addEventListener("input", () => screen.seek(1000 * slider.valueAsNumber));
  screen.addEventListener("statechange", () => {
    const { position, duration } = screen;
    slider.max = String(duration / 1000);
    slider.valueAsNumber = position / 1000;
    slider.ariaValueText = `${clock(position)} of ${clock(duration)}`;
    setText("time", `${clock(position)} / ${clock(duration)}`);
  });
}
