/** The slider, and the marks under it. */

import { byId, setText } from "../page/dom.ts";
import { formatTime, holderText } from "../page/format.ts";
import type { Outline, Span } from "./api.ts";
import type { RecordingElement } from "./element.ts";

const SVG = "http://www.w3.org/2000/svg";
/** How far each key seeks. */
export const STEPS_MS: Record<string, number | undefined> = {
  ArrowLeft: -1000,
  ArrowDown: -1000,
  ArrowRight: 1000,
  ArrowUp: 1000,
  PageDown: -10_000,
  PageUp: 10_000,
  Home: Number.NEGATIVE_INFINITY,
  End: Number.POSITIVE_INFINITY,
};

/** Where each kind of mark is drawn, in an SVG that is 10 units high. */
const MARK_BANDS: Record<string, { top: number; height: number }> = {
  activity: { top: 0, height: 5 },
  gap: { top: 0, height: 10 },
  agent: { top: 7, height: 3 },
  person: { top: 7, height: 3 },
};

function mark(kind: string, spans: readonly Span[]): SVGElement {
  const path = document.createElementNS(SVG, "path");
  const { top, height } = MARK_BANDS[kind];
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
    const isAtPointer = ({ from, to }: Span) => from <= at && at <= to;
    const turn = turns.find(isAtPointer);
    byId("slider").title = [formatTime(at), turn && holderText(turn), gaps.find(isAtPointer)?.message]
      .filter(Boolean)
      .join("  ");
  };
}

export function setUpTimeline(player: RecordingElement): void {
  const slider = byId("slider") as HTMLInputElement;
  slider.addEventListener("input", () => player.seek(1000 * slider.valueAsNumber));
  player.addEventListener("statechange", () => {
    const { position, duration } = player;
    slider.max = String(duration / 1000);
    slider.valueAsNumber = position / 1000;
    slider.ariaValueText = `${formatTime(position)} of ${formatTime(duration)}`;
    setText("time", `${formatTime(position)} / ${formatTime(duration)}`);
  });
}
