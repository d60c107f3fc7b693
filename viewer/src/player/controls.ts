/** The buttons and keys that say how a recording plays. */

import { byId } from "../page/dom.ts";
import { recall, remember } from "../page/memory.ts";
import { shortcutOf } from "../page/shortcut-key.ts";
import type { Screen } from "./screen.ts";
import { stepByKey } from "./timeline.ts";

export function setUpControls(screen: Screen): void {
  const [play, skip, fullscreen] = ["play", "skip", "fullscreen"].map(byId);
  const buttons = new Map(Object.entries({ s: skip, f: fullscreen, c: byId("beside") }));
  const speed = byId("speed") as HTMLSelectElement;

  play.addEventListener("click", () => {
    const isPlaying = !screen.manner.isPlaying;
    if (isPlaying && screen.position >= screen.duration) screen.seek(0);
    screen.setManner({ isPlaying });
  });
  speed.addEventListener("change", () => screen.setManner({ speed: Number(speed.value) }));
  skip.addEventListener("click", () => {
    remember("skip", String(!screen.manner.skipsStills));
    screen.setManner({ skipsStills: !screen.manner.skipsStills });
  });
  fullscreen.hidden = !document.fullscreenEnabled;
  fullscreen.addEventListener("click", () =>
    document.fullscreenElement ? document.exitFullscreen() : byId("theatre").requestFullscreen(),
  );
  document.addEventListener("visibilitychange", () => document.hidden && screen.setManner({ isPlaying: false }));

  document.addEventListener("keydown", (event) => {
    const [target, key] = [event.target as Element, shortcutOf(event)];
    if (target.closest("select") || event.altKey || event.ctrlKey || event.metaKey) return;
    const isSliders = !target.closest("#shelf, #terminal") && stepByKey(screen, event.key);
    const button = key === " " ? !target.closest("button") && play : buttons.get(key);
    if (button && !button.hidden) button.click();
    if (button || isSliders) event.preventDefault();
  });

  screen.addEventListener("statechange", () => {
    const { isPlaying, skipsStills } = screen.manner;
    play.ariaLabel = isPlaying ? "Pause" : "Play";
    play.title = `${play.ariaLabel} (Space)`;
    play.classList.toggle("playing", isPlaying);
    skip.ariaPressed = String(skipsStills);
    byId("transport").hidden = screen.duration === 0;
  });
  screen.setManner({ speed: Number(speed.value), skipsStills: recall("skip") === "true" });
}
