/** The playback buttons and keyboard shortcuts. */

import { byId } from "../page/dom.ts";
import { shortcutOf } from "../page/shortcut-key.ts";
import { loadSetting, saveSetting } from "../page/storage.ts";
import type { RecordingElement } from "./element.ts";
import { STEPS_MS } from "./timeline.ts";

export function setUpControls(player: RecordingElement): void {
  const play = byId("play");
  const skip = byId("skip");
  const fullscreen = byId("fullscreen");
  const buttons = new Map(Object.entries({ s: skip, f: fullscreen, c: byId("beside") }));
  const speed = byId("speed") as HTMLSelectElement;

  play.addEventListener("click", () => {
    const isPlaying = !player.settings.isPlaying;
    if (isPlaying && player.position >= player.duration) player.seek(0);
    player.updateSettings({ isPlaying });
  });
  speed.addEventListener("change", () => player.updateSettings({ speed: Number(speed.value) }));
  skip.addEventListener("click", () => {
    saveSetting("skip", String(!player.settings.skipsIdle));
    player.updateSettings({ skipsIdle: !player.settings.skipsIdle });
  });
  fullscreen.hidden = !document.fullscreenEnabled;
  fullscreen.addEventListener("click", () => {
    if (document.fullscreenElement) void document.exitFullscreen();
    else void byId("theatre").requestFullscreen();
  });
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) player.updateSettings({ isPlaying: false });
  });

  document.addEventListener("keydown", (event) => {
    const target = event.target as Element;
    const key = shortcutOf(event);
    if (target.closest("select") || event.altKey || event.ctrlKey || event.metaKey) return;
    const step = target.closest("#shelf, #terminal") ? undefined : STEPS_MS[event.key];
    if (step !== undefined) player.seek(player.position + step);
    const button = key === " " ? !target.closest("button") && play : buttons.get(key);
    if (button && !button.hidden) button.click();
    if (button || step !== undefined) event.preventDefault();
  });

  player.addEventListener("statechange", () => {
    const { isPlaying, skipsIdle } = player.settings;
    play.ariaLabel = isPlaying ? "Pause" : "Play";
    play.title = `${play.ariaLabel} (Space)`;
    play.classList.toggle("playing", isPlaying);
    skip.ariaPressed = String(skipsIdle);
    byId("transport").hidden = player.duration === 0;
  });
  player.updateSettings({ speed: Number(speed.value), skipsIdle: loadSetting("skip") === "true" });
}
