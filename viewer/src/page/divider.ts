import { byId } from "./dom.ts";
import { loadSetting, saveSetting } from "./storage.ts";

const STEPS: Readonly<Record<string, number>> = {
  ArrowLeft: -5,
  ArrowUp: -5,
  ArrowRight: 5,
  ArrowDown: 5,
  Home: -100,
  End: 100,
};

/** The divider between the desktop and the terminal, which are stacked on a portrait screen. */
export function setUpDivider(): void {
  const divider = byId("divider");
  const panes = byId("panes");
  const portrait = matchMedia("(orientation: portrait)");
  const currentPercent = () => Number(divider.ariaValueNow);

  function set(percent: number): void {
    const clamped = Math.round(Math.max(Number(divider.ariaValueMin), Math.min(Number(divider.ariaValueMax), percent)));
    divider.ariaValueNow = String(clamped);
    panes.style.setProperty("--desktop", `${clamped}%`);
    saveSetting("divider", String(clamped));
  }

  function orient(): void {
    divider.ariaOrientation = portrait.matches ? "horizontal" : "vertical";
  }

  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    const box = panes.getBoundingClientRect();
    set(100 * (portrait.matches ? (event.clientY - box.top) / box.height : (event.clientX - box.left) / box.width));
  });
  divider.addEventListener("keydown", ({ key }) => {
    if (Object.hasOwn(STEPS, key)) set(currentPercent() + STEPS[key]);
  });
  portrait.addEventListener("change", orient);
  orient();
  set(Number(loadSetting("divider")) || currentPercent());
}
