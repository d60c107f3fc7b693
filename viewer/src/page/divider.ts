import { byId } from "./dom.ts";
import { recall, remember } from "./memory.ts";

const STEPS: Readonly<Record<string, number>> = {
  ArrowLeft: -5,
  ArrowUp: -5,
  ArrowRight: 5,
  ArrowDown: 5,
  Home: -100,
  End: 100,
};

/** Between the desktop and the terminal, which on an upright screen lie one above the other. */
export function setUpDivider(): void {
  const [divider, panes] = [byId("divider"), byId("panes")];
  const upright = matchMedia("(orientation: portrait)");
  const present = () => Number(divider.ariaValueNow);

  function set(percent: number): void {
    const share = Math.round(Math.max(Number(divider.ariaValueMin), Math.min(Number(divider.ariaValueMax), percent)));
    divider.ariaValueNow = String(share);
    panes.style.setProperty("--desktop", `${share}%`);
    remember("divider", String(share));
  }

  function orient(): void {
    divider.ariaOrientation = upright.matches ? "horizontal" : "vertical";
  }

  divider.addEventListener("pointerdown", (event) => divider.setPointerCapture(event.pointerId));
  divider.addEventListener("pointermove", (event) => {
    if (!divider.hasPointerCapture(event.pointerId)) return;
    const box = panes.getBoundingClientRect();
    set(100 * (upright.matches ? (event.clientY - box.top) / box.height : (event.clientX - box.left) / box.width));
  });
  divider.addEventListener("keydown", ({ key }) => Object.hasOwn(STEPS, key) && set(present() + STEPS[key]));
  upright.addEventListener("change", orient);
  orient();
  set(Number(recall("divider")) || present());
}
